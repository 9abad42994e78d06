// Everything on the page but the pictures. Users' text is only ever set as text, never as HTML.

export const $ = (id) => document.getElementById(id);

const ERROR_MILLISECONDS = 6000;
const MOST_SUSPECTS = 5;
const FEW_EXAMPLES = 3;
// Only a faultless score reads as 100%.
const percent = (share) => `${Math.min(Math.round(100 * share), share < 1 ? 99 : 100)}%`;
export const counted = (count, thing) => `${count} ${thing}${count === 1 ? "" : "s"}`;

let errorTimer;

export function showError(message) {
  Object.assign($("error"), { textContent: message, hidden: false });
  clearTimeout(errorTimer);
  errorTimer = setTimeout(() => { $("error").hidden = true; }, ERROR_MILLISECONDS);
}

export function showScene(scene) {
  document.title = `${scene.file} · fuzzyseg label`;
  $("scene-name").textContent = scene.name.replace(/\S*\/(?=\S)/g, "");
  $("scene-name").title = scene.name;
  $("folder").textContent = scene.folder;
  const choices = scene.colourings.map(([name]) => name);
  if (scene.bands.length > 1) choices.push("Choose bands…");
  $("colouring").append(...choices.map((name) => new Option(name)));
  for (const select of $("bands").children) select.append(...scene.bands.map((name) => new Option(name)));
  $("other-date").hidden = !scene.hasTwoDates;
  $("slice-controls").hidden = scene.shape[0] === 1;
  $("slice").max = scene.shape[0] - 1;
  $("map-controls").hidden = $("stop-asking").hidden = scene.isAccuracySample;
  $("previous").hidden = !scene.isAccuracySample;
  if (scene.isAccuracySample) {
    $("score-name").textContent = "Points checked";
    $("figures-title").textContent = "points";
    $("score-box").title = "";
    $("command-title").textContent = "Score the map";
    $("ask").textContent = "Next unchecked";
    $("ask").title = "";
    $("skip").textContent = "Next";
  }
}

export function showState(scene, state, store) {
  const { examples, map, question, selected, activeClass } = state;
  showClasses(state);
  showFindings(map);
  const checked = examples.points.filter((point) => point.class !== null).length;
  const accuracy = map?.review?.accuracy ?? null;
  const score = accuracy === null ? "–" : percent(accuracy);
  setText("score", scene.isAccuracySample ? `${checked}/${examples.points.length}` : score);
  const isFinished = checked === examples.points.length;
  setText("areas-title", `Areas${isFinished ? "" : " so far"}, with 95% intervals`);
  $("figures-title").hidden = !examples.classes.length;
  setText("hint", hintFor(scene, state, checked));
  setText("command", map?.command ?? "");
  $("undo").disabled = !store.undoable.length;
  $("redo").disabled = !store.redoable.length;

  $("question").hidden = !question;
  if (question) setText("question-text", questionText(scene, state));
  $("selection").hidden = !selected;
  if (selected) {
    const name = examples.classes[selected.class]?.name;
    setText("selection-text", name ? `Example of ${name}` : "No class yet");
    setText("relabel", `Change to ${activeClass}`);
    $("relabel").hidden = !activeClass || activeClass === name;
  }
}

/** What depends on the view. */
export function showView(scene, state, store, viewer) {
  const { camera } = viewer;
  $("slice").value = $("slice-number").value = camera.plane;
  const isUpdating = store.isFitting || viewer.isMapBehind;
  let status = `Saved to ${scene.file}`;
  if (store.saving) status = "Saving…";
  else if (isUpdating && state.examples.classes.length > 1) status += " · updating the map…";
  if (viewer.isPictureRough) status += " · still reading the scene";
  setText("status", state.outage || status);
  $("status").classList.toggle("lost", Boolean(state.outage));
  $("too-wide").hidden = !(state.map?.key && viewer.isTooWideForMap);
  $("view").ariaBusy = Boolean(store.saving || isUpdating || viewer.isPictureBehind);

  const position = state.showsCursor ? camera.centre : state.pointer;
  const pixel = position && camera.pixelAt(...position);
  $("readout").hidden = !pixel;
  if (!pixel) return;
  const [swatch, name, place] = $("readout").children;
  const found = viewer.classAt(pixel);
  swatch.hidden = !found;
  swatch.style.background = found?.colour;
  name.textContent = found?.name ?? "";
  place.textContent = `column ${pixel[2]}, row ${pixel[1]}`;
}

/** Rows are updated where they stand, so that focus and an open colour picker survive. */
function showClasses({ examples, map, activeClass }) {
  const list = $("classes");
  while (list.children.length > examples.classes.length) list.lastChild.remove();
  examples.classes.forEach(({ name, colour, count }, at) => {
    const row = list.children[at] ?? list.appendChild($("class-row").content.firstElementChild.cloneNode(true));
    const [picker, pick, edit] = row.children;
    const review = map?.review?.classes.find((each) => each.name === name);
    const accuracy = review?.accuracy ?? null;
    row.dataset.name = name;
    if (row.dataset.colour !== colour) row.dataset.colour = picker.value = colour;
    picker.ariaLabel = picker.title = `Colour of ${name}`;
    edit.ariaLabel = edit.title = `Rename or remove ${name}`;
    pick.ariaPressed = name === activeClass;
    pick.title = `${name}: ${counted(count, "example")}`;
    if (accuracy !== null) pick.title += `, ${percent(accuracy)} of them recognised`;
    if (review?.mistaken_for) pick.title += `, most often mistaken for ${review.mistaken_for}`;
    const texts = [name, accuracy === null ? count : `${count} · ${percent(accuracy)}`, at < 10 ? (at + 1) % 10 : ""];
    texts.forEach((text, part) => setText(pick.children[part], String(text)));
  });
}

let shownMap;

function showFindings(map) {
  if (map === shownMap) return;
  shownMap = map;
  const item = (content) => {
    const element = document.createElement("li");
    element.append(content);
    return element;
  };
  const suspects = (map?.review?.suspects ?? []).slice(0, MOST_SUSPECTS).map((suspect) => {
    const button = document.createElement("button");
    button.textContent = `An example of ${suspect.given} looks like ${suspect.looks_like}`;
    button.value = JSON.stringify(suspect.pixel);
    return item(button);
  });
  const notes = [map?.problem, ...(map?.notes ?? [])].filter(Boolean).map(item);
  $("areas").hidden = !map?.areas;
  $("area-table").replaceChildren();
  for (const cells of map?.areas ?? []) {
    const row = $("area-table").insertRow();
    for (const cell of cells) row.insertCell().textContent = cell;
  }
  $("suspects").replaceChildren(...suspects);
  $("notes").replaceChildren(...notes);
  $("findings").hidden = !suspects.length && !notes.length;
}

function hintFor(scene, { examples, question, activeClass }, checked) {
  const { classes, points } = examples;
  if (scene.isAccuracySample) {
    if (checked === points.length) return "Every point is checked. Stop the command with Ctrl-C.";
    return `${classes.length ? "Pick" : "Add a class, then pick"} what is really in the yellow square. The map is hidden, so that it cannot sway you.`;
  }
  if (!classes.length) return "Start by naming the things that you want to map.";
  if (question) return "Pick the class of the pixel in the yellow square.";
  if (classes.filter(({ count }) => count).length < 2) {
    return `Click places that show ${activeClass}. The map appears once two classes have an example.`;
  }
  const few = classes.find(({ count }) => count < FEW_EXAMPLES);
  if (few) return `Add a few more examples of ${few.name}, in different places.`;
  return "Click where the map is wrong, or ask for the next question.";
}

function questionText(scene, { examples, question }) {
  if (!question.pixel) return "Finding a place…";
  if (!scene.isAccuracySample) return "What is in the yellow square?";
  const at = examples.points.findIndex(({ key }) => key === question.key);
  const answer = examples.classes[examples.points[at]?.class]?.name;
  return `Point ${at + 1} of ${examples.points.length}: ${answer ?? "what is here?"}`;
}

/** Text that is set again loses its selection, and a screen reader repeats it. */
function setText(target, text) {
  const element = typeof target === "string" ? $(target) : target;
  if (element.textContent !== text) element.textContent = text;
}
