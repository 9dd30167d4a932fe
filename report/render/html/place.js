// Where the reader is. It lives in the address, after the "#", so that a reload, Back and a link that
// is sent on all lead to the same place.
/* global element */
/* exported focusOn, go, isFiltered, linkToEvent, place, readPlace */
"use strict";

const FILTERS = ["q", "type", "verdict", "severity", "host", "process"];
const PLACE_KEYS = ["tab", ...FILTERS, "event", "from", "to", "helpers"];

// Each value is text, and "" where the address has none.
const place = {};

function readPlace() {
  const given = new URLSearchParams(location.hash.slice(1));
  PLACE_KEYS.forEach(key => (place[key] = given.get(key) || ""));
}

function addressOf(wanted) {
  return `#${new URLSearchParams(PLACE_KEYS.filter(key => wanted[key]).map(key => [key, wanted[key]]))}`;
}

// With `replaces`, Back does not return to the place that is left.
function go(changes, replaces = false) {
  const address = addressOf({ ...place, event: "", ...changes });
  if (address !== (location.hash || "#")) history[replaces ? "replaceState" : "pushState"](null, "", address);
  window.dispatchEvent(new Event("hashchange"));
}

// It drops the filters, so that the event stands among its neighbours.
function linkToEvent(className, id, ...children) {
  const link = element("a", className, ...children);
  link.href = addressOf({ tab: "events", event: id });
  return link;
}

function focusOn(process) {
  go({ ...Object.fromEntries(FILTERS.map(key => [key, ""])), tab: "events", process: process.id });
}

function isFiltered() {
  return FILTERS.some(key => place[key]);
}
