// The filters choose events. Every tab then shows what those events belong to.
/* global data, place, plain */
/* exported bareCalls, events, lineageOf, matchingEvents, prepare, processes, roots, searchWords, walk */
"use strict";

const processes = new Map(data.processes.map(process => [process.id, process]));
const events = new Map(data.events.map(event => [event.id, event]));
const roots = [];
// Tool calls with no process in the record. Each stands among the processes, from its request to its result.
const bareCalls = data.turns.flatMap(turn =>
  turn.calls.filter(call => !call.process).map(call => bareCall(events.get(turn.event), call)));

function bareCall(request, call) {
  const own = [request, events.get(call.result)].filter(Boolean);
  return { isBareCall: true, parent: request.process, text: call.subject, from: request.at, to: own.at(-1).at,
    children: [], events: own };
}

function prepare() {
  for (const process of data.processes) Object.assign(process, { children: [], events: [], isOpen: true });
  for (const process of [...data.processes, ...bareCalls].sort((a, b) => a.from - b.from)) {
    process.above = processes.get(process.parent);
    (process.above ? process.above.children : roots).push(process);
  }
  for (const event of data.events) {
    event.owner = processes.get(event.process);
    if (event.owner) event.owner.events.push(event);
  }
  for (const turn of data.turns) events.get(turn.event).turn = turn;
}

// Depth first, without recursion: a chain of processes can be very long.
function walk(starts, visit) {
  const stack = starts.map(process => [process, 0]).reverse();
  while (stack.length) {
    const [process, depth] = stack.pop();
    if (!visit(process, depth)) continue;
    for (let i = process.children.length; i-- > 0;) stack.push([process.children[i], depth + 1]);
  }
}

// All that the page holds about the event, made at the first search.
function wordsOf(event) {
  if (event.words === undefined) {
    const { owner, turn } = event;
    const lines = [event.type, event.host || "", event.text, ...event.facts || [], ...event.detail || [],
      ...event.files || []];
    if (owner) lines.push(`pid ${owner.pid}`, event.type === "exec" ? owner.origin : "");
    const spoken = turn ? [turn.user, turn.reply, ...turn.calls.map(call => [call.name, ...call.input])].flat() : [];
    event.words = plain(lines.concat(spoken).join("\n")).toLowerCase();
  }
  return event.words;
}

function searchWords() {
  return place.q.toLowerCase().split(/\s+/).filter(Boolean);
}

function matchingEvents() {
  const words = searchWords();
  const fields = ["type", "verdict", "severity", "host"].filter(key => place[key]);
  const family = new Set();
  walk([processes.get(Number(place.process))].filter(Boolean), process => family.add(process));
  return data.events.filter(event => fields.every(key => event[key] === place[key]) &&
    (!place.process || family.has(event.owner)) && words.every(word => wordsOf(event).includes(word)));
}

// The processes that these events belong to, and their ancestors.
function lineageOf(chosen) {
  const lineage = new Set();
  for (const event of chosen) {
    for (let at = event.owner; at && !lineage.has(at); at = at.above) lineage.add(at);
  }
  return lineage;
}
