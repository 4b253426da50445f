// The inputs for a label: keys or a search for a class, switches for a set, and a box for a number.

import { $, count, fill, html, percent } from "./dom.js";

const MOST_KEYS = 9;
const MOST_SHOWN = 12;
const SPECIAL = ["irrelevant", "skip"];

const fold = (name) => name.normalize("NFKC").trim().replace(/\s+/g, " ").toLowerCase();
const words = (name) => fold(name).replace(/[_-]/g, " ");

export class Choices {
  /** `give` is called with the answer that the person has chosen. */
  constructor(give) {
    Object.assign(this, { give, classes: [], chosen: new Set(), chances: new Map(), options: [], place: -1 });
    $("box").addEventListener("input", () => this.draw($("box").value.trim() ? 0 : -1));
    $("confirm").addEventListener("click", () => this.confirm());
  }

  get isNumber() { return this.task === "regression"; }

  get isSet() { return this.task === "multilabel"; }

  /** Whether classes are searched for, because they are too many for the digits. */
  get searches() { return this.classes.length > MOST_KEYS; }

  /** Take the classes from the server's state. */
  update({ task, classes }) {
    const names = classes.map(([name]) => name);
    if (task === this.task && names.length === this.classes.length) return;
    Object.assign(this, { task, classes: names });
    this.draw(this.place);
  }

  /** Begin on an example. Only an answer that the person gave before is filled in, and never the guess. */
  begin(example) {
    this.was = example.was?.label;
    this.chosen = new Set(this.isSet ? this.was : []);
    $("box").value = this.isNumber ? (this.was ?? "") : "";
    this.suggest(example.guess);
    if (this.isNumber || this.searches || !this.classes.length) this.focusBox();
    else if (document.activeElement === $("box")) $("example").focus({ preventScroll: true });
  }

  suggest(guess) {
    this.chances = new Map(guess?.chances);
    this.draw(-1);
  }

  focusBox() {
    $("box").focus({ preventScroll: true });
    $("box").select();
  }

  /** Whether the person has begun to type or to move through the classes, which then must not change places. */
  get isTouched() { return this.place >= 0 || $("box").value !== ""; }

  pressDigit(digit) {
    if (digit === 0 && this.isSet) this.give({ label: [] });
    else if (!this.searches && this.classes[digit - 1] !== undefined) this.choose(this.classes[digit - 1]);
  }

  move(step) {
    this.draw(Math.max(Math.min(this.place + step, this.options.length - 1), 0));
  }

  clear() {
    $("box").value = "";
    this.draw(-1);
  }

  /** Enter: take the highlighted class, or save the number or the set. With nothing chosen, nothing happens. */
  confirm() {
    const typed = $("box").value.trim();
    if (this.isNumber) typed && this.give({ label: typed });
    else if (this.options[this.place] !== undefined) this.choose(this.options[this.place]);
    else if (this.chosen.size) this.give({ label: [...this.chosen] });
  }

  choose(name) {
    if (!this.isSet || SPECIAL.includes(fold(name))) return this.give({ label: name });
    if (!this.chosen.delete(name)) this.chosen.add(name);
    this.clear();
  }

  /** The classes that fit what is typed, with the typed name itself where that would be a new class. */
  matching(typed) {
    let names = [...new Set([...this.classes, ...this.chosen])];
    if (this.searches) {
      const rank = (name) => (!typed && (this.chosen.has(name) || name === this.was) ? 2 : (this.chances.get(name) ?? 0));
      names.sort((a, b) => rank(b) - rank(a));
    }
    if (!typed) return names;
    const exact = [...names, ...SPECIAL].find((name) => fold(name) === fold(typed));
    names = names.filter((name) => name !== exact && words(typed).split(" ").every((word) => words(name).includes(word)));
    if (exact || !this.searches) return [exact ?? typed, ...names];
    return [...names.slice(0, MOST_SHOWN - 1), typed];
  }

  draw(place) {
    const typed = $("box").value.trim();
    const hint = this.isNumber ? "Type a number"
      : this.searches ? `Search ${count(this.classes.length)} classes, or type a new one`
      : this.classes.length ? "New class (N)" : "Type the first class, then press Enter";
    $("box").placeholder = hint;
    $("box").setAttribute("aria-label", hint);
    $("answering").className = this.searches ? "searching" : "";
    $("confirm").hidden = !this.isNumber && !this.isSet;
    $("confirm").disabled = this.isSet && !this.chosen.size && !typed;
    this.options = this.isNumber ? [] : this.matching(typed).slice(0, MOST_SHOWN + this.chosen.size);
    this.place = place;
    $("highlighted").textContent = this.options[place] ?? "";
    const focused = [...$("choices").children].indexOf(document.activeElement);
    const none = this.isSet && !typed && html(
      "button", { click: () => this.give({ label: [] }) }, !this.searches && html("kbd", {}, "0"), "None of these",
    );
    fill($("choices"), this.options.map((name, index) => this.button(name, index === place)), none);
    $("choices").children[focused]?.focus();
  }

  button(name, isHighlighted) {
    const digit = this.classes.indexOf(name) + 1;
    const isNew = !digit && !this.chosen.has(name) && !SPECIAL.includes(name);
    const attributes = {
      class: isHighlighted ? "highlighted" : "",
      "aria-pressed": this.isSet ? this.chosen.has(name) : name === this.was || undefined,
      click: (event) => {
        // After a click, Enter must not press this button again for the next example.
        if (event.detail) $(this.searches ? "box" : "example").focus({ preventScroll: true });
        this.choose(name);
      },
    };
    return html(
      "button",
      attributes,
      digit > 0 && !this.searches && html("kbd", {}, String(digit)),
      isNew && html("small", {}, "New class"),
      html("span", { class: "name", dir: "auto", title: name }, name),
      html("small", { class: "chance" }, this.chances.has(name) && percent(Math.min(this.chances.get(name), 0.99))),
    );
  }
}
