// Making elements. Whatever comes from the record enters the page as a text node, and in no other way.
/* exported block, button, clock, counted, data, element, expandable, moveByArrows, note, plain, showRows, styled */
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);

// A line is a series of spans, each a byte that picks one of these, and then text: see line.h.
const STYLES = ["", "plain", "faint", "strong", "bad", "warning", "data", "actor", "aside"];
const PAGE_ROWS = 300;
// A longer block is shown cut, with a button for the rest.
const BLOCK_LINES = 12;
const BLOCK_LETTERS = 1200;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

// `key` names the control from one drawing to the next, so that it keeps the keyboard's focus.
function button(className, key, onClick, ...children) {
  const node = element("button", className, ...children);
  node.type = "button";
  node.dataset.key = key;
  node.addEventListener("click", onClick);
  return node;
}

function spansOf(line) {
  return line.match(/[\x01-\x08][^\x01-\x08]*/g) || [];
}

function styled(line) {
  return spansOf(line).map(span => element("span", STYLES[span.charCodeAt(0)], span.slice(1)));
}

function plain(line) {
  return line.replace(/[\x01-\x08]/g, "");
}

function block(tag, className, lines) {
  const node = element(tag, className);
  lines.forEach((line, index) => node.append(index ? "\n" : "", ...styled(line)));
  return node;
}

function expandable(tag, className, lines) {
  const node = block(tag, className, lines);
  if (lines.length <= BLOCK_LINES && node.textContent.length <= BLOCK_LETTERS) return node;
  const toggle = button("control expand", "", () => show(node.classList.contains("clamped")));
  function show(isWhole) {
    node.classList.toggle("clamped", !isWhole);
    toggle.textContent = isWhole ? "Show less" : "Show all";
    toggle.setAttribute("aria-expanded", isWhole);
  }
  show(false);
  return element("div", "", node, toggle);
}

function clock(microseconds, span = data.duration) {
  const digits = span < 0.1e6 ? 3 : span < 10e6 ? 2 : 1;
  const seconds = microseconds / 1e6;
  const rest = Math.floor((seconds % 60) * 10 ** digits) / 10 ** digits;
  return `${Math.floor(seconds / 60)}:${rest.toFixed(digits).padStart(digits + 3, "0")}`;
}

function counted(number) {
  return number.toLocaleString("en");
}

function note(text) {
  return element("p", "note", text);
}

// Draws a page of rows from `start` on, with a button for each side that has more.
function showRows(items, drawRow, start = 0) {
  function extend(control, rows, target) {
    control.replaceWith(...rows);
    target.tabIndex = -1;
    target.focus({ preventScroll: true });
  }
  function earlier(end) {
    if (end === 0) return [];
    const from = Math.max(0, end - PAGE_ROWS);
    const control = button("control more", "", () => {
      const rows = items.slice(from, end).map(drawRow);
      extend(control, [...earlier(from), ...rows], rows[rows.length - 1]);
    }, `Show earlier (${counted(end)} left)`);
    return [control];
  }
  function later(from) {
    const rows = items.slice(from, from + PAGE_ROWS).map(drawRow);
    const left = items.length - from - PAGE_ROWS;
    if (left <= 0) return rows;
    const control = button("control more", "", () => {
      const next = later(from + PAGE_ROWS);
      extend(control, next, next[0]);
    }, `Show more (${counted(left)} left)`);
    return [...rows, control];
  }
  return items.length ? [...earlier(start), ...later(start)] : [note("Nothing matches.")];
}

// Arrows, Home and End move the focus among the items, of which only one is a stop for Tab.
function moveByArrows(container, items, onMove = () => {}) {
  container.addEventListener("keydown", press => {
    const at = items.indexOf(press.target);
    const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: -1 }[press.key];
    if (at < 0 || to === undefined || press.altKey || press.ctrlKey || press.metaKey) return;
    const next = items[(to + items.length) % items.length];
    press.preventDefault();
    items.forEach(item => (item.tabIndex = item === next ? 0 : -1));
    next.focus();
    onMove(next);
  });
}
