// Puts the page together, and ties its buttons and keys to the actions.

import { Actions } from "./actions.js";
import { get } from "./api.js";
import { followOverview, followPointer } from "./gestures.js";
import { $, counted, showError, showScene, showState, showView } from "./panel.js";
import { describe, Store } from "./store.js";
import { Viewer } from "./viewer.js";

// A larger scene opens at full resolution, where its map is quick to follow.
const MOST_PIXELS_TO_OPEN_WHOLE = 1600 ** 2;
const ARROW_STEP = 40;
const ZOOM_STEP = 1.6;

const scene = await get("scene");
const state = {
  examples: { revision: "", classes: [], points: [], readOnly: [], outlines: [] },
  map: null,
  activeClass: undefined,
  selected: null,
  question: null,
  pointer: null,
  showsCursor: false,
  bands: scene.colourings[0][1],
  opacity: 0,
  outage: "",
  // A sample's points crowd into the rare classes, so the unchecked ones would outline the map.
  get marks() { return this.examples.points.filter((point) => !scene.isAccuracySample || point.class !== null); },
  get isBusy() { return store.saving > 0 || store.isFitting; },
};
const onError = (error) => showError(describe(error));
const store = new Store(state, { onChange, onError });
showScene(scene);
const onDrawn = () => showView(scene, state, store, viewer);
const viewer = new Viewer($("view"), $("overview"), scene, state, { onDrawn, onError });
const { camera } = viewer;
const actions = new Actions(scene, state, store, camera, { onChange, onError });

function onChange() {
  const { classes, points } = state.examples;
  if (!classes.some(({ name }) => name === state.activeClass)) state.activeClass = classes[0]?.name;
  state.selected &&= points.find(({ key }) => key === state.selected.key);
  if (state.outage) showError(state.outage);
  if (state.isBusy) $("view").ariaBusy = true;
  showState(scene, state, store);
  viewer.redraw();
}

function setOpacity() {
  state.opacity = $("show-map").checked ? $("opacity").value / 100 : 0;
  viewer.redraw();
}

function setColouring() {
  const selects = [...$("bands").children];
  const preset = scene.colourings[$("colouring").selectedIndex]?.[1];
  $("bands").hidden = Boolean(preset);
  if (preset) selects.forEach((select, at) => { select.selectedIndex = preset[at] ?? preset[0]; });
  state.bands = preset ?? selects.map((select) => select.selectedIndex);
  viewer.redraw();
}

/** The earlier date has the first half of the bands, and every other colouring. */
function showOtherDate() {
  if (!scene.hasTwoDates) return;
  if ($("bands").hidden) $("colouring").selectedIndex ^= 1;
  const count = scene.bands.length;
  for (const select of $("bands").children) select.selectedIndex = (select.selectedIndex + count / 2) % count;
  setColouring();
}

function editClass(name) {
  const found = state.examples.classes.find((each) => each.name === name);
  if (!found) return;
  $("class-name").value = name;
  $("remove-class").textContent = found.count ? `Remove with ${counted(found.count, "example")}` : "Remove";
  $("edit-class").returnValue = "";
  $("edit-class").onclose = ({ target: { returnValue } }) => {
    const to = $("class-name").value;
    if (returnValue === "rename" && to !== name) actions.renameClass(name, to);
    if (returnValue === "remove") store.edit("remove-class", { name });
  };
  $("edit-class").showModal();
  $("class-name").select();
}

function move(right, down, { shiftKey }) {
  state.showsCursor = true;
  $("view").focus();
  const step = (size) => (shiftKey ? Math.abs(size) * camera.zoom : ARROW_STEP);
  camera.pan(right * step(camera.pixelWidth), down * step(camera.pixelHeight));
}

const clicks = {
  "ask": () => actions.ask(),
  "skip": () => actions.skip(),
  "previous": () => actions.stepPoint(-1),
  "stop-asking": () => actions.dismiss(),
  "undo": () => actions.undo(false),
  "redo": () => actions.undo(true),
  "relabel": () => actions.relabel(),
  "delete": () => actions.deleteExample(),
  "zoom-in": () => camera.zoomBy(ZOOM_STEP),
  "zoom-out": () => camera.zoomBy(1 / ZOOM_STEP),
  "closer": () => camera.set({ zoom: 1 }),
  "other-date": showOtherDate,
  "fit": () => camera.fit(),
  "help": () => $("keys").showModal(),
  "copy": async () => {
    await navigator.clipboard.writeText($("command").textContent);
    $("copy").textContent = "Copied";
    setTimeout(() => { $("copy").textContent = "Copy"; }, 1500);
  },
  "classes": ({ target }) => {
    const name = target.closest("li")?.dataset.name;
    if (target.closest(".pick")) actions.pickClass(name);
    if (target.closest(".edit")) editClass(name);
  },
  "suspects": ({ target }) => target.matches("button") && actions.showExample(JSON.parse(target.value)),
};

const keys = {
  "arrowleft": (event) => move(-1, 0, event),
  "arrowright": (event) => move(1, 0, event),
  "arrowup": (event) => move(0, -1, event),
  "arrowdown": (event) => move(0, 1, event),
  "pageup": () => camera.set({ plane: camera.plane + 1 }),
  "pagedown": () => camera.set({ plane: camera.plane - 1 }),
  "enter": () => {
    // The first press only shows where the example would go.
    if (state.showsCursor || state.question) actions.markCentre();
    move(0, 0, {});
  },
  "escape": clicks["stop-asking"],
  "delete": clicks.delete,
  "backspace": clicks.delete,
  "z": (event) => actions.undo(event.shiftKey),
  "y": clicks.redo,
  "n": clicks.skip,
  "p": clicks.previous,
  "[": () => actions.stepClass(-1),
  "]": () => actions.stepClass(1),
  "a": () => $("new-class").focus(),
  "r": () => editClass(state.activeClass),
  "+": clicks["zoom-in"],
  "=": clicks["zoom-in"],
  "-": clicks["zoom-out"],
  "f": clicks.fit,
  "m": () => $("show-map").click(),
  "c": () => {
    $("colouring").selectedIndex = ($("colouring").selectedIndex + 1) % scene.colourings.length;
    setColouring();
  },
  "d": showOtherDate,
  "?": clicks.help,
  ...Object.fromEntries([..."1234567890"].map(
    (digit, at) => [digit, () => actions.pickClass(state.examples.classes[at]?.name)])),
};

/** Whether a key is meant for the control that has the focus, or for the browser. */
function isForOthers({ target, ctrlKey, metaKey, altKey }, key) {
  if (target.closest("dialog")) return true;
  if (target.matches("input:not([type])")) return true;
  if (ctrlKey || metaKey) return !["z", "y"].includes(key) && !(altKey && "[]".includes(key));
  if (key === "enter") return target !== $("view") && target !== document.body;
  if (/^(arrow|page)/.test(key)) return altKey || target.matches("select, [type=range], pre");
  return false;
}

document.addEventListener("keydown", (event) => {
  const key = event.key?.toLowerCase();
  if (key === "escape" && event.target === $("new-class")) $("view").focus();
  if (!keys[key] || isForOthers(event, key)) return;
  event.preventDefault();
  // A key that is held down must not answer one question after another.
  if (!event.repeat || !/^(\d|enter)$/.test(key)) keys[key](event);
});
for (const [id, onClick] of Object.entries(clicks)) $(id).addEventListener("click", onClick);

$("classes").addEventListener("change", ({ target }) => {
  store.edit("change-class", { name: target.closest("li").dataset.name, colour: target.value });
});
$("add-class").addEventListener("submit", async (event) => {
  event.preventDefault();
  const field = $("new-class");
  const name = field.value;
  field.value = "";
  if (!await actions.addClass(name)) field.value ||= name;
});
$("show-map").addEventListener("change", setOpacity);
$("opacity").addEventListener("input", () => { $("show-map").checked = true; setOpacity(); });
$("colouring").addEventListener("change", setColouring);
$("bands").addEventListener("change", setColouring);
$("slice").addEventListener("input", ({ target }) => camera.set({ plane: Number(target.value) }));
window.addEventListener("beforeunload", (event) => store.saving && event.preventDefault());

followOverview(viewer);
followPointer($("view"), camera, {
  onTap: (position, byFinger) => actions.tap(position, byFinger),
  onPoint: (position) => {
    state.pointer = position;
    if (position && state.showsCursor) {
      state.showsCursor = false;
      viewer.redraw();
    }
    onDrawn();
  },
});

setOpacity();
setColouring();
camera.goTo(scene.start, 1);
if (camera.rows * camera.columns <= MOST_PIXELS_TO_OPEN_WHOLE) camera.fit();
await store.watch();
if (scene.isAccuracySample) actions.ask();
