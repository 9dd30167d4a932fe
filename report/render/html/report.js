// The timeline, the conversation and the events of a report. Whatever comes from the record enters the
// page as a text node, and in no other way.
"use strict";

(function () {
  const data = JSON.parse(document.getElementById("data").textContent);

  // A line is a series of spans, each a byte that picks one of these, and then text: see line.h.
  const STYLES = ["", "plain", "faint", "strong", "bad", "warning", "data", "actor", "aside"];
  const SEVERITIES = ["routine", "low", "medium", "high", "critical"];
  const NETWORK_TYPES = ["dns", "connect", "listen", "tls", "http", "ws"];
  const PAGE_ROWS = 300;
  const MARK_SLOTS = 120;
  const INDENT_MAX = 12;

  const filter = { words: [], type: "", verdict: "", host: "", process: null };
  const processes = new Map(data.processes.map(process => [process.id, process]));
  const roots = [];
  const tabs = new Map();
  let currentTab = "Timeline";
  let showsHelpers = false;
  let panel = null;
  let processChip = null;

  function element(tag, className, ...children) {
    const node = document.createElement(tag);
    if (className) node.className = className;
    node.append(...children);
    return node;
  }

  function button(className, onClick, ...children) {
    const node = element("button", className, ...children);
    node.type = "button";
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
    return spansOf(line).map(span => span.slice(1)).join("");
  }

  function block(tag, className, lines) {
    const node = element(tag, className);
    lines.forEach((line, index) => node.append(index ? "\n" : "", ...styled(line)));
    return node;
  }

  function clock(microseconds) {
    const seconds = microseconds / 1e6;
    const digits = data.duration < 10e6 ? 2 : 1;
    const rest = Math.floor((seconds % 60) * 10 ** digits) / 10 ** digits;
    return `${Math.floor(seconds / 60)}:${rest.toFixed(digits).padStart(digits + 3, "0")}`;
  }

  function percent(microseconds) {
    return `${(100 * microseconds) / Math.max(data.duration, 1)}%`;
  }

  function note(text) {
    return element("p", "note", text);
  }

  function toneOf(event) {
    if (event.severity) return event.severity;
    if (event.type === "llm") return "model";
    return NETWORK_TYPES.includes(event.type) ? "network" : "other";
  }

  function weightOf(event) {
    const severity = SEVERITIES.indexOf(event.severity);
    return severity > 0 ? 2 + severity : ["network", "model"].indexOf(toneOf(event)) + 1;
  }

  function prepare() {
    for (const process of data.processes) {
      Object.assign(process, { children: [], events: [], isOpen: true });
      process.words = `${process.pid} ${plain(process.text)} ${plain(process.origin)}`.toLowerCase();
    }
    for (const process of [...data.processes].sort((a, b) => a.from - b.from)) {
      process.above = processes.get(process.parent);
      (process.above ? process.above.children : roots).push(process);
    }
    for (const event of data.events) {
      event.owner = processes.get(event.process);
      event.words = `${plain(event.text)} ${event.host || ""}`.toLowerCase();
      if (event.owner) event.owner.events.push(event);
    }
    for (const turn of data.turns) {
      const lines = [turn.text, ...turn.user, ...turn.reply, ...turn.calls.flatMap(call => call.input)];
      turn.words = lines.map(plain).join(" ").toLowerCase();
    }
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

  function hasWords(item) {
    return filter.words.every(word => item.words.includes(word));
  }

  function hasFields(event) {
    return ["type", "verdict", "host"].every(key => !filter[key] || event[key] === filter[key]);
  }

  function matchingEvents() {
    const family = new Set();
    if (filter.process) walk([filter.process], process => family.add(process));
    return data.events.filter(event => hasFields(event) && hasWords(event) &&
      (!filter.process || family.has(event.owner)));
  }

  // Draws a page of rows, and a button for the next.
  function showRows(items, drawRow, start = 0) {
    const end = start + PAGE_ROWS;
    const rows = items.slice(start, end).map(drawRow);
    if (end < items.length) {
      const more = button("control more", () => more.replaceWith(...showRows(items, drawRow, end)),
        `Show more (${(items.length - end).toLocaleString("en")} left)`);
      rows.push(more);
    }
    return items.length ? rows : [note("Nothing matches.")];
  }

  function drawMarks(events) {
    const slots = new Map();
    for (const event of events) {
      const slot = Math.round((MARK_SLOTS * event.at) / Math.max(data.duration, 1));
      if (event.type === "exec" || event.type === "exit") continue;
      if (!slots.has(slot) || weightOf(event) > weightOf(slots.get(slot))) slots.set(slot, event);
    }
    return [...slots.values()].sort((a, b) => weightOf(a) - weightOf(b)).map(event => {
      const mark = element("span", `mark ${toneOf(event)}`);
      mark.style.left = percent(event.at);
      mark.title = `${clock(event.at)} ${plain(event.text)}`;
      return mark;
    });
  }

  function drawLane({ process, depth }, wanted) {
    const twist = button("twist", () => {
      process.isOpen = !process.isOpen;
      draw();
    }, process.isOpen ? "▾" : "▸");
    twist.setAttribute("aria-label", process.isOpen ? "Fold" : "Unfold");

    const isCall = process.isCall;
    const name = button("name", () => focusOn(process), ...styled(isCall ? process.origin : process.text));
    if (!isCall && process.origin) name.append(" ", ...styled(process.origin));
    name.title = `pid ${process.pid}: ${plain(process.text)}`;
    const label = element("div", "label", process.children.length ? twist : element("span", "twist"), name);
    label.style.paddingLeft = `${Math.min(depth, INDENT_MAX) * 0.9}rem`;

    const life = element("span", "life");
    life.style.left = percent(process.from);
    life.style.width = percent(process.to - process.from);
    const marks = drawMarks(process.events.filter(event => wanted.has(event)));
    return element("div", "lane", label, element("div", "track", life, ...marks));
  }

  function drawAxis() {
    const keys = [["critical", "finding"], ["network", "network"], ["model", "model"], ["other", "other"]];
    const ticks = [0, 0.25, 0.5, 0.75, 1].map(share => element("time", "", clock(share * data.duration)));
    return element("div", "lane axis",
      element("div", "", ...keys.map(([tone, text]) => element("span", `key ${tone}`, text))),
      element("div", "track", ...ticks));
  }

  function drawHelperSwitch(count) {
    return button("control helpers", () => {
      showsHelpers = !showsHelpers;
      draw();
    }, `${showsHelpers ? "Hide" : "Show"} the agent's uneventful helpers (${count.toLocaleString("en")})`);
  }

  function drawTimeline() {
    const wanted = new Set(matchingEvents());
    const shown = new Set();
    const show = process => {
      for (let at = process; at && !shown.has(at); at = at.above) shown.add(at);
    };
    wanted.forEach(event => show(event.owner));
    if (!filter.type && !filter.verdict && !filter.host && !filter.process) {
      data.processes.filter(hasWords).forEach(show);
    }
    const isFiltered = filter.words.length || filter.type || filter.verdict || filter.host || filter.process;
    const helpers = isFiltered ? [] : data.processes.filter(process => process.isHelper);
    if (!showsHelpers) helpers.forEach(process => shown.delete(process));
    const lanes = [];
    walk(roots, (process, depth) => shown.has(process) && lanes.push({ process, depth }) && process.isOpen);
    const rows = [drawAxis(), ...showRows(lanes, lane => drawLane(lane, wanted))];
    if (helpers.length) rows.push(drawHelperSwitch(helpers.length));
    if (!data.observed) rows.push(note("Without --observe, only processes that came to the gate are known."));
    return rows;
  }

  function drawEvent(event) {
    let text = element("p", "", ...styled(event.text));
    if (event.exchange) {
      text = element("details", "", element("summary", "", ...styled(event.text)));
      text.addEventListener("toggle", () => text.append(block("pre", "", event.exchange)), { once: true });
    }
    return element("div", "event", element("time", "", clock(event.at)), element("span", "faint", event.type), text);
  }

  function drawCall(call) {
    const heading = element("p", "", element("span", "faint", "tool call "), ...styled(call.name), " ");
    const process = processes.get(call.process);
    if (process) heading.append(button("control", () => focusOn(process), "what it did"));
    return element("div", "call", heading, call.input.length ? block("pre", "", call.input) : "");
  }

  function drawTurn(turn) {
    const parts = [element("p", "", ...styled(turn.text)), ...turn.calls.map(drawCall)];
    if (turn.reply.length) parts.splice(1, 0, block("p", "prose model", turn.reply));
    if (turn.user.length) parts.unshift(block("p", "prose low", turn.user));
    return element("div", "turn", element("time", "", clock(turn.at)), element("div", "", ...parts));
  }

  function drawConversation() {
    if (!data.turns.length) {
      return [note(data.observed ? "No model calls were seen." : "Model calls are seen only with --observe.")];
    }
    const rows = showRows(data.turns.filter(hasWords), drawTurn);
    if (data.turnTotal > data.turns.length) {
      rows.push(note(`This page holds the first ${data.turns.length} of ${data.turnTotal} model calls.`));
    }
    return rows;
  }

  const VIEWS = {
    Timeline: drawTimeline,
    Conversation: drawConversation,
    Events: () => showRows(matchingEvents(), drawEvent),
  };

  function draw() {
    tabs.forEach((tab, name) => tab.setAttribute("aria-selected", name === currentTab));
    processChip.hidden = !filter.process;
    processChip.textContent = filter.process ? `pid ${filter.process.pid} and below ✕` : "";
    panel.replaceChildren(...VIEWS[currentTab]());
    if (data.eventTotal > data.events.length && currentTab !== "Conversation") {
      panel.prepend(note(`This page holds ${data.events.length.toLocaleString("en")} of ` +
        `${data.eventTotal.toLocaleString("en")} events: those of findings first, then an even sample. ` +
        "Filters on agentjail report choose others."));
    }
  }

  function focusOn(process) {
    filter.process = process;
    if (process) currentTab = "Events";
    draw();
  }

  function drawChoice(key) {
    const values = [...new Set(data.events.map(event => event[key]))].filter(Boolean).sort().slice(0, 500);
    const select = element("select", "control", new Option(`any ${key}`, ""),
      ...values.map(value => new Option(value, value)));
    select.name = key;
    select.setAttribute("aria-label", key);
    select.addEventListener("change", () => {
      filter[key] = select.value;
      draw();
    });
    return select;
  }

  function drawToolbar() {
    for (const name of Object.keys(VIEWS)) {
      tabs.set(name, button("tab", () => {
        currentTab = name;
        draw();
      }, name));
      tabs.get(name).setAttribute("role", "tab");
    }
    const tabList = element("div", "", ...tabs.values());
    tabList.setAttribute("role", "tablist");
    const search = element("input", "control");
    Object.assign(search, { type: "search", placeholder: "Search" });
    search.setAttribute("aria-label", "Search");
    search.addEventListener("input", () => {
      filter.words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
      draw();
    });
    processChip = button("control chip", () => focusOn(null));
    return element("div", "toolbar", tabList, search, processChip, ...["type", "verdict", "host"].map(drawChoice));
  }

  function switchTheme() {
    const root = document.documentElement;
    root.dataset.theme = getComputedStyle(root).colorScheme === "dark" ? "light" : "dark";
  }

  prepare();
  panel = element("div", "panel");
  document.querySelector("header").append(button("control theme", switchTheme, "Light / dark"));
  document.getElementById("explorer").append(drawToolbar(), panel);
  draw();
})();
