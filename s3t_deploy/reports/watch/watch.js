"use strict";
const byId = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const span = ([low, high]) => [...new Set([+low.toPrecision(3), +high.toPrecision(3)])].join(" to ");
let view = null; // the middle and the size of what is shown, which follow the people slowly

function bars(id, rows) {
  byId(id).replaceChildren(...rows.flatMap(([name, share]) => [
    element("span", { textContent: name }),
    element("progress", { value: share, max: 1 }),
    element("span", { textContent: percent(share) }),
  ]));
}

function skeleton(state) {
  const points = state.bodies.flat().filter(Boolean);
  if (points.length) {
    const ends = [0, 1].map((axis) => [Math.min, Math.max].map((end) => end(...points.map((p) => p[axis]))));
    const wanted = [...ends.map(([low, high]) => (low + high) / 2), Math.max(state.size, (ends[0][1] - ends[0][0]) / 2)];
    const lost = !view || Math.hypot(wanted[0] - view[0], wanted[1] - view[1]) > view[2];
    view = lost ? wanted : view.map((value, i) => value + 0.02 * (wanted[i] - value));
  }
  const at = (p) => `${(view[0] - p[0]) / view[2]} ${(view[1] - p[1]) / view[2]}`;
  const path = (kind, parts) => {
    const node = document.createElementNS(byId("skeleton").namespaceURI, "path");
    node.setAttribute("class", kind);
    node.setAttribute("d", parts.join(""));
    return node;
  };
  const bones = state.bodies.flatMap((body) =>
    state.bones.filter(([a, b]) => body[a] && body[b]).map(([a, b]) => `M${at(body[a])}L${at(body[b])}`));
  byId("skeleton").replaceChildren(path("bones", bones), path("joints", points.map((p) => `M${at(p)}h0`)));
}

function show(state) {
  const current = state.events.findLast((event) => event.end === null);
  byId("now").textContent = current ? current.class_name : state.bodies.length ? "No action" : "Nobody in view";
  byId("status").textContent =
    `Frame ${state.frame}, simulated on ${state.backend}${state.ended ? ". The stream has ended." : ""}`;
  skeleton(state);
  bars("scores", state.scores);
  bars("spikes", state.spikes);
  const power = state.power_mw;
  byId("power").textContent = power
    ? `${span(power.total)} mW on ${state.target}: static ${span(power.static)}, dynamic ${span(power.dynamic)}, host ${span(power.host)}`
    : "No estimate yet.";
  byId("events").replaceChildren(...state.events.toReversed().map((event) => {
    const row = element("tr");
    const cells = [event.class_name, event.start, event.detected, event.end ?? "now", percent(event.score)];
    row.append(...cells.map((textContent) => element("td", { textContent })));
    return row;
  }));
}

async function follow() {
  try {
    const state = await (await fetch("state")).json();
    show(state);
    if (!state.ended) setTimeout(follow, 50);
  } catch {
    byId("status").textContent = "The stream has ended.";
  }
}
follow();
