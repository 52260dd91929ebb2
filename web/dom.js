// Small pieces that the three panels share. Text only ever becomes text nodes.

import { clamp, tickStep } from "./intervals.js";

const COLOURS = 8; // as many as the stylesheet has

/** `element("div.a.b", { title }, child)`. The key `vars` sets custom properties. */
export function element(selector, { vars = {}, data = {}, ...properties } = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = Object.assign(document.createElement(tag), properties);
  made.classList.add(...classes.map((name) => `sw-${name}`));
  for (const [name, value] of Object.entries(vars)) made.style.setProperty(`--${name}`, value);
  Object.assign(made.dataset, data);
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

export const button = (label, title, onclick) =>
  element("button", { type: "button", title, ariaLabel: title, onclick }, label);

export const colour = (index) => ({ colour: `var(--sw-colour-${index % COLOURS})` });

/** Custom properties that place a span on a strip of so many seconds. */
export const placed = ([start, end], seconds) => ({
  left: `${100 * start / seconds}%`,
  width: `${100 * (end - start) / seconds}%`,
});

/** Where an event is in an element, from 0 to 1. It holds at any zoom of the graph. */
export function pointIn(target, event) {
  const { left, top, width, height } = target.getBoundingClientRect();
  return {
    x: clamp((event.clientX - left) / width, 0, 1),
    y: clamp((event.clientY - top) / height, 0, 1),
  };
}

/** Follow a pointer that went down on `target`. `end` learns whether it was released or lost. */
export function drag(target, down, move, end = () => {}) {
  const stop = new AbortController();
  const on = (type, listener) => target.addEventListener(type, listener, { signal: stop.signal });
  const finish = (released) => () => {
    stop.abort();
    end(released);
  };
  target.setPointerCapture(down.pointerId);
  on("pointermove", move);
  on("pointerup", finish(true));
  on("lostpointercapture", finish(false));
}

export function waveform(peaks) {
  const namespace = "http://www.w3.org/2000/svg";
  const [picture, path] = ["svg", "path"].map((tag) => document.createElementNS(namespace, tag));
  const top = Math.max(...peaks, 0.01);
  const edge = (sign) => peaks.map((peak, x) => `${x},${(sign * (peak / top + 0.02)).toFixed(2)}`);
  path.setAttribute("d", `M${[...edge(1), ...edge(-1).reverse()].join("L")}Z`);
  picture.setAttribute("viewBox", `0 -1.15 ${peaks.length - 1} 2.3`);
  picture.setAttribute("preserveAspectRatio", "none");
  picture.classList.add("sw-waveform");
  picture.append(path);
  return picture;
}

export function ticks(seconds, labels) {
  const step = tickStep(seconds / labels);
  return Array.from({ length: Math.ceil(seconds / step - 0.4) }, (_, count) => {
    const time = Number((count * step).toFixed(2));
    return element("span.tick", { vars: placed([time, time], seconds) }, `${time}`);
  });
}

export function chooseFile(accept, use) {
  const chooser = element("input", { type: "file", accept });
  chooser.onchange = () => chooser.files[0] && use(chooser.files[0]);
  chooser.click();
}

export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  element("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** Runs the action for a key, and keeps that key from ComfyUI, where Delete would remove the node. */
export function onKeys(actions) {
  return (event) => {
    const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    const typing = event.target.matches("input, textarea, select");
    if (!action || typing || event.metaKey || (event.ctrlKey && !event.altKey)) return;
    event.preventDefault();
    event.stopPropagation();
    action(event);
  };
}
