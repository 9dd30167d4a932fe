// The tabs and the filters. Each only changes the address, and all is then drawn from that.
/* global button, counted, data, drawChanges, drawConversation, drawEvents, drawTimeline, element, go,
   matchingEvents, moveByArrows, note, place, prepare, processes, readPlace */
"use strict";

const VIEWS = new Map([
  ["timeline", ["Timeline", drawTimeline]],
  ["conversation", ["Conversation", drawConversation]],
  ["events", ["Events", drawEvents]],
  ["changes", ["Changes", drawChanges]],
]);
const CHOICES_MAX = 500;

const explorer = document.getElementById("explorer");
const panel = element("div", "panel");
const search = element("input", "control");
const chip = button("control chip", "chip", () => go({ process: "" }));
const selects = ["type", "verdict", "severity", "host"].map(drawChoice);
const tabs = [...VIEWS].map(([name, [title]]) => button("tab", name, () => go({ tab: name }), title));

function drawChoice(key) {
  const values = [...new Set(data.events.map(event => event[key]))].filter(Boolean).sort().slice(0, CHOICES_MAX);
  const select = element("select", "control", new Option(`any ${key}`, ""),
    ...values.map(value => new Option(value, value)));
  Object.assign(select, { name: key, autocomplete: "off" });
  select.setAttribute("aria-label", key);
  select.addEventListener("change", () => go({ [key]: select.value }));
  return select;
}

function drawToolbar() {
  const tabList = element("div", "tabs", ...tabs);
  tabList.setAttribute("role", "tablist");
  for (const tab of tabs) {
    tab.setAttribute("role", "tab");
    tab.setAttribute("aria-controls", "panel");
  }
  moveByArrows(tabList, tabs, tab => tab.click());
  Object.assign(search, { type: "search", placeholder: "Search", autocomplete: "off" });
  search.setAttribute("aria-label", "Search");
  // One step of Back for a search, not one for each letter.
  search.addEventListener("input", () => go({ q: search.value }, Boolean(place.q && search.value)));
  return element("div", "toolbar", tabList, search, chip, ...selects);
}

function showPlaceInToolbar(view) {
  for (const tab of tabs) {
    tab.setAttribute("aria-selected", tab.dataset.key === view);
    tab.tabIndex = tab.dataset.key === view ? 0 : -1;
  }
  if (search.value !== place.q) search.value = place.q;
  for (const select of selects) {
    const value = place[select.name];
    if (![...select.options].some(option => option.value === value)) select.append(new Option(value, value));
    select.value = value;
  }
  const process = processes.get(Number(place.process));
  chip.hidden = !place.process;
  chip.textContent = `${process ? `pid ${process.pid} and below` : "a process that is not here"} ✕`;
}

function draw() {
  const focused = document.activeElement;
  const wasInPanel = panel.contains(focused);
  readPlace();
  const view = VIEWS.has(place.tab) ? place.tab : "timeline";
  showPlaceInToolbar(view);
  panel.setAttribute("aria-label", VIEWS.get(view)[0]);
  panel.replaceChildren(...VIEWS.get(view)[1](matchingEvents()));
  if (data.eventTotal > data.events.length) {
    panel.prepend(note(`This page holds ${counted(data.events.length)} of ${counted(data.eventTotal)} events: ` +
      "those of findings first, then an even sample. Filters on agentjail report choose others."));
  }

  const chosen = panel.querySelector(".chosen");
  const key = wasInPanel && focused.dataset.key;
  if (chosen) {
    chosen.focus({ preventScroll: true });
    chosen.scrollIntoView({ block: chosen.offsetHeight > innerHeight / 2 ? "start" : "center" });
  } else if (wasInPanel || focused === chip) {
    ([...panel.querySelectorAll("button")].find(node => key && node.dataset.key === key) || panel).focus();
  } else if (location.hash && !explorer.contains(focused)) {
    explorer.scrollIntoView();
  }
}

function switchTheme() {
  const root = document.documentElement;
  root.dataset.theme = getComputedStyle(root).colorScheme === "dark" ? "light" : "dark";
}

prepare();
Object.assign(panel, { id: "panel", tabIndex: -1 });
panel.setAttribute("role", "tabpanel");
document.querySelector("header").append(button("control theme", "", switchTheme, "Light / dark"));
explorer.append(drawToolbar(), panel);
window.addEventListener("hashchange", draw);
// A link to the present place changes no address, and should still lead there.
document.addEventListener("click", click => {
  const link = click.target.closest("a");
  if (link && link.hash === location.hash) draw();
});
draw();
