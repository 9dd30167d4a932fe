// The processes as a tree, each with its life and its events along an axis of time.
/* global bareCalls, button, clock, counted, data, element, focusOn, go, isFiltered, lineageOf, linkToEvent,
   moveByArrows, note, place, plain, roots, showRows, styled, walk */
/* exported drawTimeline */
"use strict";

const SEVERITIES = ["routine", "low", "medium", "high", "critical"];
const NETWORK_TYPES = ["dns", "connect", "listen", "tls", "http", "ws"];
const MARK_SLOTS = 120;
const INDENT_MAX = 12;
const SPAN_MIN = 1000;

function toneOf(event) {
  if (event.severity) return event.severity;
  if (event.type === "llm") return "model";
  return NETWORK_TYPES.includes(event.type) ? "network" : "other";
}

function weightOf(event) {
  const severity = SEVERITIES.indexOf(event.severity);
  return severity > 0 ? 2 + severity : ["network", "model"].indexOf(toneOf(event)) + 1;
}

// The stretch of the run that is shown, in microseconds.
function stretch() {
  const from = Math.min(Math.max(Number(place.from) || 0, 0), data.duration);
  const to = Math.max(Math.min(Number(place.to) || data.duration, data.duration), from + 1);
  return { from, to, span: to - from };
}

function zoom(middle, wanted) {
  const span = Math.min(Math.max(wanted, SPAN_MIN), data.duration);
  const from = Math.round(Math.min(Math.max(middle - span / 2, 0), data.duration - span));
  go(span < data.duration ? { from, to: from + Math.round(span) } : { from: "", to: "" });
}

function percent(microseconds, shown) {
  return `${(100 * microseconds) / shown.span}%`;
}

function drawMarks(track, own, shown) {
  const slots = new Map();
  for (const event of own) {
    const slot = Math.round((MARK_SLOTS * (event.at - shown.from)) / shown.span);
    if (event.type === "exec" || event.type === "exit" || event.at < shown.from || event.at > shown.to) continue;
    if (!slots.has(slot) || weightOf(event) > weightOf(slots.get(slot))) slots.set(slot, event);
  }
  const marks = [...slots.values()].map((event, index) => {
    const mark = linkToEvent(`mark ${toneOf(event)}`, event.id);
    mark.style.left = percent(event.at - shown.from, shown);
    mark.style.zIndex = weightOf(event);
    mark.tabIndex = index ? -1 : 0;
    mark.setAttribute("aria-label", `${clock(event.at, shown.span)} ${plain(event.text)}`);
    return mark;
  });
  track.append(...marks);
  moveByArrows(track, marks);
}

function nameBareCall(call) {
  const name = linkToEvent("name", call.events.at(-1).id, element("span", "faint", "tool call "), ...styled(call.text));
  name.title = plain(call.text);
  return name;
}

function nameProcess(process) {
  const name = button("name", "", () => focusOn(process), ...styled(process.isCall ? process.origin : process.text));
  if (!process.isCall && process.origin) name.append(" ", ...styled(process.origin));
  name.title = `pid ${process.pid}: ${plain(process.text)}`;
  return name;
}

function drawLabel(process, depth) {
  const twist = button("twist", `twist ${process.id}`, () => {
    process.isOpen = !process.isOpen;
    go({}, true);
  }, process.isOpen ? "▾" : "▸");
  twist.setAttribute("aria-label", `What ${plain(process.text)} started`);
  twist.setAttribute("aria-expanded", process.isOpen);

  const name = process.isBareCall ? nameBareCall(process) : nameProcess(process);
  const label = element("div", "label", process.children.length ? twist : element("span", "twist"), name);
  label.style.paddingLeft = `${Math.min(depth, INDENT_MAX) * 0.9}rem`;
  return label;
}

function drawLane({ process, depth }, wanted, shown) {
  const from = Math.max(process.from, shown.from);
  const life = element("span", "life");
  const track = element("div", "track", life);
  life.hidden = process.to < shown.from;
  life.style.left = percent(from - shown.from, shown);
  life.style.width = percent(Math.min(process.to, shown.to) - from, shown);
  drawMarks(track, process.events.filter(event => wanted.has(event)), shown);
  track.addEventListener("dblclick", click => {
    const box = track.getBoundingClientRect();
    zoom(shown.from + (shown.span * (click.clientX - box.left)) / box.width, shown.span / 4);
  });
  return element("div", "lane", drawLabel(process, depth), track);
}

function drawAxis(shown) {
  const keys = [["critical", "finding"], ["network", "network"], ["model", "model"], ["other", "other"]];
  const ticks = [0, 0.25, 0.5, 0.75, 1].map(share =>
    element("time", "", clock(shown.from + share * shown.span, shown.span)));
  return element("div", "lane axis",
    element("div", "", ...keys.map(([tone, text]) => element("span", `key ${tone}`, text))),
    element("div", "track", ...ticks));
}

function drawZoom({ from, span }) {
  const middle = from + span / 2;
  const moves = [["Zoom in", middle, span / 2], ["Zoom out", middle, span * 2], ["Earlier", middle - span / 2, span],
    ["Later", middle + span / 2, span], ["Whole run", 0, data.duration]];
  return element("div", "zoom",
    ...moves.map(([text, to, wanted]) => button("control", text, () => zoom(to, wanted), text)));
}

// Says which event a mark stands for, to the pointer and to the keyboard alike.
function drawCaption(view) {
  const caption = element("p", "caption", "Choose a mark to open its event. Double-click a bar to zoom there.");
  const describe = ({ target }) => {
    if (target.matches(".mark")) caption.textContent = target.getAttribute("aria-label");
  };
  view.addEventListener("mouseover", describe);
  view.addEventListener("focusin", describe);
  return caption;
}

function drawTimeline(matching) {
  const shown = stretch();
  const wanted = new Set(matching);
  const within = matching.filter(event => event.owner && event.owner.from <= shown.to && event.owner.to >= shown.from);
  const calls = bareCalls.filter(call =>
    call.from <= shown.to && call.to >= shown.from && call.events.some(event => wanted.has(event)));
  const lineage = lineageOf([...within, ...calls.map(call => ({ owner: call }))]);
  const helpers = isFiltered() ? [] : data.processes.filter(process => process.isHelper);
  if (!place.helpers) helpers.forEach(process => lineage.delete(process));

  const lanes = [];
  walk(roots, (process, depth) => lineage.has(process) && lanes.push({ process, depth }) && process.isOpen);
  const view = element("div", "timeline", drawZoom(shown), drawAxis(shown),
    ...showRows(lanes, lane => drawLane(lane, wanted, shown)));
  view.append(drawCaption(view));
  const rows = [view];
  if (helpers.length) {
    rows.push(button("control helpers", "helpers", () => go({ helpers: place.helpers ? "" : "shown" }),
      `${place.helpers ? "Hide" : "Show"} the agent's uneventful helpers (${counted(helpers.length)})`));
  }
  if (calls.some(call => call.events[0].isByAgent)) rows.push(note("Tool calls are the agent's own account."));
  if (!data.observed) rows.push(note("Without --observe, only processes that came to the gate are known."));
  return rows;
}
