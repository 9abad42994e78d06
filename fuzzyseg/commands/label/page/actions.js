// What the user can do, by whatever means.

import { post } from "./api.js";
import { markAt } from "./marks.js";
import { showError } from "./panel.js";

// Close enough to tell which pixel is meant.
const QUESTION_ZOOM = 6;
const FINGER_REACH = 16;

export class Actions {
  #skipped = [];
  // Keys of the points whose answers are still being saved. An earlier save shows them as open.
  #answering = new Set();

  constructor(scene, state, store, camera, { onChange, onError }) {
    Object.assign(this, { isSample: scene.isAccuracySample, state, store, camera, onChange, onError });
  }

  pickClass(name) {
    if (name === undefined) return;
    this.state.activeClass = name;
    if (this.state.question?.pixel) this.#answer(name);
    this.onChange();
  }

  stepClass(step) {
    const names = this.state.examples.classes.map(({ name }) => name);
    this.state.activeClass = names.at((names.indexOf(this.state.activeClass) + step) % names.length);
    this.onChange();
  }

  async addClass(name) {
    const isSaved = await this.store.edit("add-class", { name });
    if (isSaved) this.state.activeClass = this.state.examples.classes.at(-1).name;
    this.onChange();
    return isSaved;
  }

  async renameClass(name, to) {
    const at = this.state.examples.classes.findIndex((each) => each.name === name);
    const wasActive = name === this.state.activeClass;
    if (await this.store.edit("change-class", { name, to }) && wasActive) {
      this.state.activeClass = this.state.examples.classes[at]?.name;
      this.onChange();
    }
  }

  tap(position, byFinger) {
    const { state, camera } = this;
    const mark = markAt(camera, state.marks, position, byFinger ? FINGER_REACH : undefined);
    if (mark?.key && (this.isSample || mark.class === null)) this.#pose(mark);
    else if (mark) this.select(mark.key === state.selected?.key ? null : mark);
    else if (state.selected) this.select(null);
    else if (!this.isSample) {
      state.question = null;
      this.#mark(camera.pixelAt(...position), state.activeClass);
    }
  }

  markCentre() {
    const { question, activeClass } = this.state;
    if (question) this.pickClass(activeClass);
    else this.#mark(this.camera.pixelAt(...this.camera.centre), activeClass);
  }

  select(mark) {
    this.state.selected = mark?.key ? mark : null;
    this.onChange();
  }

  showExample(pixel) {
    this.camera.goTo(pixel, QUESTION_ZOOM);
    this.select(this.state.examples.points.find((point) => String(point.pixel) === String(pixel)));
  }

  relabel() {
    const { selected: { pixel, key }, activeClass: name } = this.state;
    this.select(null);
    this.store.edit("mark", { pixel, key, name });
  }

  async deleteExample() {
    const { state, camera } = this;
    // A mark that has just been made has no key yet.
    await this.store.settled();
    const position = state.showsCursor ? camera.centre : state.pointer;
    const pointedAt = position && markAt(camera, state.marks, position);
    const mark = this.isSample ? state.question : state.selected ?? pointedAt;
    if (!mark) return showError("Select an example first, or point at one.");
    this.select(null);
    this.store.edit("delete", { key: mark.key }, this.isSample ? mark : null);
  }

  async undo(again) {
    const step = await this.store.undo(again);
    if (step?.question) this.#pose(step.question);
  }

  /** The file's own rows without a class come first, as in a questions.csv. */
  async ask() {
    const { state } = this;
    if (state.question && !state.question.pixel) return;
    if (state.question && !this.isSample) this.#skipped.push(state.question.pixel);
    const { points } = state.examples;
    const next = points.findIndex(({ key }) => key && key === state.question?.key) + 1;
    const skipped = new Set(this.#skipped.map(String));
    const open = [...points.slice(next), ...points.slice(0, next)].find(
      (point) => point.class === null && !this.#answering.has(point.key) && !skipped.has(String(point.pixel)));
    if (open || this.isSample) return this.#pose(open ?? state.question ?? points[0]);

    const waiting = (state.question = {});
    this.onChange();
    try {
      await this.store.settled();
      const pixel = await post("question", { skipped: this.#skipped });
      if (state.question === waiting) this.#pose({ pixel });
    } catch (error) {
      this.dismiss();
      this.onError(error);
    }
  }

  /** Through a sample's points in their order, checked or not. */
  stepPoint(step) {
    const { examples: { points }, question } = this.state;
    const at = points.findIndex(({ key }) => key === question?.key);
    if (this.isSample) this.#pose(points.at((at + step) % points.length));
  }

  skip() {
    if (this.isSample) this.stepPoint(1);
    else this.ask();
  }

  dismiss() {
    if (!this.isSample) this.state.question = null;
    this.select(null);
  }

  #pose(point) {
    if (!point) return;
    this.state.question = { pixel: point.pixel, key: point.key };
    this.camera.goTo(point.pixel, QUESTION_ZOOM);
    this.select(null);
  }

  #answer(name) {
    this.#mark(this.state.question.pixel, name, this.state.question);
    this.ask();
  }

  #mark(pixel, name, question = null) {
    if (!name) return showError("Add a class first, then click places that show it.");
    if (!pixel) return;
    const { classes, points } = this.state.examples;
    const place = classes.findIndex((each) => each.name === name);
    const asked = question?.key && points.find(({ key }) => key === question.key);
    if (asked) asked.class = place;
    else points.push({ pixel, class: place, key: "" });
    const key = question?.key;
    this.#answering.add(key);
    this.store.edit("mark", { pixel, name, key }, question).then(() => this.#answering.delete(key));
  }
}
