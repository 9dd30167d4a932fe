// The tabs that are lists: the events, the changes and the conversation.
/* global block, button, clock, counted, data, element, events, expandable, focusOn, lineageOf, linkToEvent, note,
   place, plain, processes, searchWords, showRows, styled */
/* exported drawChanges, drawConversation, drawEvents */
"use strict";

const NEIGHBOURS_BEFORE = 100;

function drawDetail(event, isOpen) {
  const details = element("details", "", element("summary", "", ...styled(event.text)));
  const fill = () => details.children.length === 1 && details.append(block("pre", "", event.detail));
  details.addEventListener("toggle", fill);
  details.open = isOpen;
  if (isOpen) fill();
  return details;
}

function drawEvent(event, isOpen) {
  const isChosen = String(event.id) === place.event;
  const body = element("div", "",
    event.detail ? drawDetail(event, isOpen || isChosen) : element("p", "", ...styled(event.text)));
  if (event.facts) body.append(block("div", "facts", event.facts));
  if (event.owner && (isChosen || place.tab === "changes")) {
    const call = [...lineageOf([event])].find(process => process.isCall);
    body.append(element("div", "facts",
      button("link", "", () => focusOn(event.owner), `pid ${event.owner.pid} `, ...styled(event.owner.text)),
      ...call ? ["\n", ...styled(call.origin)] : []));
  }
  const time = linkToEvent("", event.id, element("time", "", clock(event.at)));
  const row = element("div", isChosen ? "event chosen" : "event", time, element("span", "faint", event.type), body);
  if (isChosen) row.tabIndex = -1;
  return row;
}

function drawEvents(matching) {
  const chosen = matching.indexOf(events.get(Number(place.event)));
  const rows = showRows(matching, event => drawEvent(event, false), Math.max(chosen - NEIGHBOURS_BEFORE, 0));
  if (place.event && chosen < 0) rows.unshift(note("The event that the address names is not among these."));
  return rows;
}

// A row for each file that differs from the checkpoint. They are all one event, so a search chooses among them.
function filesOf(event) {
  const words = searchWords();
  return event.files.filter(text => words.every(word => `${event.type} ${plain(text)}`.toLowerCase().includes(word)))
    .map(text => ({ id: event.id, at: event.at, type: event.type, text }));
}

function drawChanges(matching) {
  if (!data.events.some(event => event.isChange || event.files)) return [note("The record names no changed file.")];
  const files = matching.filter(event => event.files).flatMap(filesOf);
  const changes = matching.filter(event => event.isChange);
  // The protected files, then the outcome, then each write that led to it.
  return showRows([...changes.filter(event => event.severity), ...files, ...changes.filter(event => !event.severity)],
    event => drawEvent(event, Boolean(event.severity)));
}

function drawResult(event) {
  if (!event) return "";
  return element("div", "result", element("p", "", linkToEvent("", event.id, ...styled(event.text))),
    event.detail ? expandable("pre", "", event.detail) : "");
}

function drawCall(call) {
  const heading = element("p", "", element("span", "faint", "tool call "), ...styled(call.name), " ");
  const process = processes.get(call.process);
  if (process) heading.append(button("control", "", () => focusOn(process), "what it did"));
  return element("div", "call", heading, call.input.length ? expandable("pre", "", call.input) : "",
    drawResult(events.get(call.result)));
}

function drawSpeech(speaker, tone, lines) {
  if (!lines.length) return "";
  return element("div", `speech ${tone}`, element("span", "speaker", speaker), expandable("p", "prose", lines));
}

function drawTurn(turn) {
  const { at, isByAgent } = events.get(turn.event);
  const source = isByAgent ? element("span", "warning", " · the agent's own account") : "";
  return element("div", "turn", linkToEvent("", turn.event, element("time", "", clock(at))),
    element("div", "", drawSpeech("User", "low", turn.user), element("p", "", ...styled(turn.text), source),
      drawSpeech("Model", "model", turn.reply), ...turn.calls.map(drawCall)));
}

// A turn is shown if its model call matches, or a result of its tool calls, or something that they did.
function drawConversation(matching) {
  if (!data.turnTotal) {
    return [note(data.observed ? "No model calls were seen." : "This run's model calls were not recorded.")];
  }
  const wanted = new Set(matching);
  const lineage = lineageOf(matching);
  const rows = showRows(data.turns.filter(turn => wanted.has(events.get(turn.event)) ||
    turn.calls.some(call => wanted.has(events.get(call.result)) || lineage.has(processes.get(call.process)))),
  drawTurn);
  if (data.turnTotal > data.turns.length) {
    rows.push(note(`This page holds ${counted(data.turns.length)} of ${counted(data.turnTotal)} model calls.`));
  }
  return rows;
}
