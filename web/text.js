// A panel's text, with line numbers, since a fault in it is named by its line.

import { element } from "./dom.js";

export class TextView {
  #numbers = element("div.numbers", { ariaHidden: "true" });
  #area;

  /** `onEdit(text, finished)` */
  constructor(name, onEdit) {
    const area = element("textarea", { ariaLabel: name, wrap: "off", spellcheck: false });
    area.oninput = () => onEdit(area.value, false);
    area.onchange = () => onEdit(area.value, true);
    area.onscroll = () => (this.#numbers.scrollTop = area.scrollTop);
    this.#area = area;
    this.element = element("div.text", { hidden: true }, this.#numbers, area);
  }

  show(text) {
    if (this.#area.value !== text) this.#area.value = text;
    this.#numbers.textContent = text.split("\n").map((_, index) => index + 1).join("\n");
  }
}
