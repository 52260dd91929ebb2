// Track Entities' panel: the tracked frames, where a click adds a point to the node's overrides.

import { Overrides } from "./binding.js";
import { button, colour, element, onKeys, pointIn } from "./dom.js";
import { previewAddress } from "./host/server.js";
import { clamp } from "./intervals.js";

const HELP = "Click on the source, or right-click on what is not it. Click a point to remove it.";
const STALE = "These points were put on an earlier picture. Check them, or press Reset.";

export class MaskCorrector {
  #host;
  #result = null;
  #source = element("select", { ariaLabel: "Source", onchange: () => this.#pick() });
  #negative = button("Not it", "Make clicks negative", () => this.#toggleNegative());
  #image = element("img", { draggable: false, alt: "A tracked frame" });
  #points = element("div");
  #frame = element("div.frame", { hidden: true }, this.#image, this.#points);
  #strip = element("div.strip");
  #notes = element("div.notes", { role: "status" });

  constructor(host) {
    this.#host = host;
    this.overrides = new Overrides(host, "tracker", () => this.#render());
    const bar = element(
      "div.bar",
      {},
      this.#source,
      this.#negative,
      element("span.gap"),
      button("Reset", "Clear all the overrides", () => this.overrides.clear()),
      button("Text", "Show or hide the overrides and the masks' names", () => host.toggleText()),
    );
    this.#image.onclick = (event) => this.#add(event, this.#negative.ariaPressed !== "true");
    this.#image.oncontextmenu = (event) => {
      event.preventDefault();
      event.stopPropagation();
      this.#add(event, false);
    };
    const step = (by) => () => this.#go(this.#index + by);
    const onkeydown = onKeys({ ArrowLeft: step(-1), ArrowRight: step(1) });
    const stage = element("div.stage", {}, this.#frame);
    this.element = element("div.masks", { onkeydown }, bar, stage, this.#strip, this.#notes);
    host.addEventListener("result", ({ detail }) => this.#show(detail));
  }

  get #index() {
    return clamp(this.#host.viewState.index ?? 0, 0, (this.#result?.frames.length ?? 1) - 1);
  }

  #show(result) {
    this.#result = result;
    this.#source.replaceChildren(...result.sources.map(({ name }) => new Option(name, name)));
    const chosen = result.sources.find(({ name }) => name === this.#host.viewState.source);
    this.#source.value =
      (chosen ?? result.sources.find((s) => s.visible) ?? result.sources[0]).name;
    this.#frame.style.setProperty("--aspect", result.aspect);
    this.#strip.replaceChildren(...result.frames.map(({ frame, file }, index) => {
      const picture = element("img", { src: previewAddress(result.folder, file), alt: "" });
      return button(picture, `Frame ${frame}`, () => this.#go(index));
    }));
    this.#render();
  }

  #pick() {
    this.#host.viewState.source = this.#source.value;
  }

  #toggleNegative() {
    this.#negative.ariaPressed = `${this.#negative.ariaPressed !== "true"}`;
  }

  #go(index) {
    this.#host.viewState.index = index;
    this.#render();
  }

  /** An override takes the place of the scene's points, so it starts from them. */
  #pointsOf({ name, points }) {
    return this.overrides.of(name).points ?? points;
  }

  #setPoints(source, points) {
    this.#host.properties.clicked_picture = this.#result.picture;
    this.overrides.set(
      source.name,
      "points",
      points.length || source.points.length ? points : undefined,
    );
  }

  #add(event, positive) {
    const source = this.#result.sources[this.#source.selectedIndex];
    const [x, y] = Object.values(pointIn(this.#image, event)).map((at) => Number(at.toFixed(3)));
    const { frame } = this.#result.frames[this.#index];
    this.#setPoints(source, [...this.#pointsOf(source), { x, y, frame, positive }]);
  }

  /** The index of the tracked frame that a point goes to. */
  #nearest({ frame = 0 }) {
    const distances = this.#result.frames.map((each) => Math.abs(each.frame - frame));
    return distances.indexOf(Math.min(...distances));
  }

  #render() {
    const { frames = [], sources = [], folder } = this.#result ?? {};
    const faults = this.overrides.view.faults.map(({ message }) =>
      element("div.fault", {}, message)
    );
    const idle = this.#result
      ? "No source is visible."
      : "Run, and the tracked frames appear here.";
    const clicked = [...this.overrides.document?.values() ?? []].some((each) =>
      each.points?.length
    );
    const picture = this.#host.properties.clicked_picture;
    if (clicked && picture && this.#result && picture !== this.#result.picture) {
      faults.push(element("div.fault", {}, STALE));
    }
    const drawn = (
      name,
    ) => (frames.length && sources.some((s) => s.name === name) ? ["points"] : []);
    const inForce = element("div.hint", {}, this.overrides.inForce(drawn));
    this.#notes.replaceChildren(...faults, inForce, frames.length ? HELP : idle);
    this.#frame.hidden = this.#source.disabled = !frames.length;
    if (!frames.length) return;
    this.#image.src = previewAddress(folder, frames[this.#index].file);
    const marks = sources.flatMap((source, number) =>
      this.#pointsOf(source).map((point, at, all) => {
        const remove = () => this.#setPoints(source, all.toSpliced(at, 1));
        const mark = button(
          point.positive === false ? "−" : "+",
          `Remove this point of ${source.name}`,
          remove,
        );
        const vars = { ...colour(number), x: point.x, y: point.y };
        return { index: this.#nearest(point), mark: element("span.point", { vars }, mark) };
      })
    );
    this.#points.replaceChildren(
      ...marks.filter((m) => m.index === this.#index).map((m) => m.mark),
    );
    [...this.#strip.children].forEach((thumbnail, index) => {
      thumbnail.ariaCurrent = `${index === this.#index}`;
      thumbnail.dataset.marked = marks.some((mark) => mark.index === index);
    });
  }
}
