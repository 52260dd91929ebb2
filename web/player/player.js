// The Stem Mixer's panel. Its controls are a view of the node's overrides.

import { Overrides } from "../binding.js";
import { button, colour, drag, element, onKeys, placed, pointIn, ticks, waveform } from "../dom.js";
import { previewAddress } from "../host/server.js";
import { clamp } from "../intervals.js";
import { Transport } from "./transport.js";

const DRIFT = 0.08; // seconds by which the picture may leave the sound
const ON_A_ROW = ["mute", "solo", "gain"];

export class StemPlayer {
  #result = null;
  #transport = null;
  #rows = [];
  #frame = 0;
  #picture = element("video.picture", { muted: true, playsInline: true, hidden: true });
  #sheet = element("div.sheet", {}, element("div.empty", {}, "Run, and the stems appear here."));
  #clock = element("span.clock");
  #notes = element("div.fault", { role: "status" });
  #inForce = element("div.notes");
  #play = button("▶", "Play or pause (Space)", () => this.#toggle());

  constructor(host) {
    this.overrides = new Overrides(host, "mixer", () => this.#applyOverrides());
    const bar = element(
      "div.bar",
      {},
      this.#play,
      this.#clock,
      element("span.gap"),
      button("Reset", "Clear all the overrides", () => this.overrides.clear()),
      button("Text", "Show or hide the overrides", () => host.toggleText()),
    );
    const step = (by) => () => this.#seek(this.#transport?.time + by);
    const onkeydown = onKeys({
      " ": (event) => (event.target.matches("button") ? event.target.click() : this.#toggle()),
      ArrowLeft: step(-0.1),
      ArrowRight: step(0.1),
      Home: () => this.#seek(0),
    });
    const lanes = element("div.lanes", {}, this.#sheet);
    const parts = [this.#picture, bar, lanes, this.#inForce, this.#notes];
    this.element = element("div.player", { onkeydown }, ...parts);
    this.#play.disabled = true;
    host.addEventListener("result", ({ detail }) => this.#show(detail));
    host.addEventListener("remove", () => this.#close());
  }

  #close() {
    this.#transport?.close();
    this.#picture.pause();
    cancelAnimationFrame(this.#frame);
    this.#result = this.#transport = null;
  }

  #show(result) {
    if (result.folder === this.#result?.folder) return;
    this.#close();
    this.#result = result;
    const address = (file) => previewAddress(result.folder, file);
    this.#transport = new Transport(result.stems.map((stem) => address(stem.file)), result.seconds);
    this.#picture.hidden = !result.picture;
    if (result.picture) this.#picture.src = address(result.picture);
    this.#play.disabled = false;
    this.#rows = result.stems.map((stem, index) => this.#row(stem, index));
    const ruler = this.#scrubbed(element("div.ruler", {}, ...ticks(result.seconds, 10)));
    this.#sheet.replaceChildren(
      element("div.row.top", {}, element("div.head"), ruler),
      ...this.#rows.map((row) => row.element),
      element("div.playhead"),
    );
    this.#applyOverrides();
    this.#tick();
  }

  #row(stem, index) {
    const { name, flags, measures, windows } = stem;
    const overrides = this.overrides;
    const toggle = (key) => () =>
      overrides.set(name, key, overrides.of(name)[key] ? undefined : true);
    const mute = button("M", `Mute ${name}`, toggle("mute"));
    const solo = button("S", `Solo ${name}`, toggle("solo"));
    const fader = element("input", { type: "range", step: 0.01, ariaLabel: `Gain of ${name}` });
    const slide = (finished) => () =>
      overrides.set(name, "gain", fader.valueAsNumber, { finished });
    Object.assign(fader, { oninput: slide(false), onchange: slide(true) });
    fader.ondblclick = () => overrides.set(name, "gain", undefined);
    const level = element("output");
    const lane = element(
      "div.lane",
      { title: measures },
      ...windows.map((span) => element("div.asked", { vars: placed(span, this.#result.seconds) })),
      waveform(stem.peaks),
      flags.length ? element("span.flag", {}, flags.join(", ")) : null,
    );
    const controls = element("div.controls", {}, mute, solo, fader, level);
    const head = element("div.head", {}, element("span.name", { title: name }, name), controls);
    const row = element("div.row", { vars: colour(index) }, head, this.#scrubbed(lane));
    return { stem, element: row, mute, solo, fader, level };
  }

  #scrubbed(strip) {
    const scrub = (event) => this.#seek(pointIn(strip, event).x * this.#result.seconds);
    strip.onpointerdown = (down) => {
      scrub(down);
      drag(strip, down, scrub);
    };
    return strip;
  }

  #applyOverrides() {
    const overrides = this.overrides;
    const hasRow = (name) => this.#rows.some(({ stem }) => stem.name === name);
    this.#notes.textContent = overrides.view.faults.map(({ message }) => message).join(" ");
    this.#inForce.textContent = overrides.inForce((name) => (hasRow(name) ? ON_A_ROW : []));
    if (!this.#transport) return;
    const soloing = this.#rows.some(({ stem }) => overrides.of(stem.name).solo);
    this.#transport.gains = this.#rows.map((row) => {
      const { gain = row.stem.gain, mute = false, solo = false } = overrides.of(row.stem.name);
      const heard = !mute && (solo || !soloing);
      for (const control of [row.mute, row.solo, row.fader]) control.disabled = !overrides.document;
      [row.mute.ariaPressed, row.solo.ariaPressed] = [`${mute}`, `${solo}`];
      row.fader.max = Math.max(2, gain, row.fader.max);
      row.fader.value = gain;
      row.level.value = gain.toFixed(2);
      row.element.dataset.heard = heard;
      return heard ? gain * row.stem.scale * this.#result.shared_gain : 0;
    });
  }

  #toggle() {
    const transport = this.#transport;
    if (transport?.running) transport.pause();
    else {
      if (transport?.time >= this.#result?.seconds) transport.seek(0);
      transport?.play().catch(({ message }) => {
        transport.pause();
        this.#notes.textContent = message;
      });
    }
    this.#tick();
  }

  #seek(time) {
    this.#transport?.seek(clamp(time, 0, this.#result.seconds));
    this.#tick();
  }

  /** The sound is the clock, and the playhead and the picture follow it. */
  #tick() {
    cancelAnimationFrame(this.#frame);
    if (!this.#transport) return;
    const [transport, picture, { seconds }] = [this.#transport, this.#picture, this.#result];
    const { time } = transport;
    if (time >= seconds) transport.pause();
    const { running } = transport;
    this.#sheet.style.setProperty("--at", time / seconds);
    this.#clock.textContent = `${time.toFixed(2)} / ${seconds.toFixed(2)} s`;
    this.#play.textContent = running ? "❚❚" : "▶";
    if (!picture.hidden) {
      const adrift = Math.abs(picture.currentTime - time) > DRIFT && !picture.seeking;
      if (adrift || !running) picture.currentTime = time;
      if (!running) picture.pause();
      else if (picture.paused && !picture.ended) picture.play().catch(() => {}); // a pause may overtake it
    }
    if (running) this.#frame = requestAnimationFrame(() => this.#tick());
  }
}
