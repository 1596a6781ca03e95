// Connects the pointer and the keys to the server, which makes every edit and every score.

import { byId, element, showPanel } from "./panel.js";
import { Viewer } from "./viewer.js";

const DRAG_PIXELS = 5;
const MAX_OUTLINE_POINTS = 1500;
export const viewer = new Viewer(byId("image"));
let scan, state, selection, selectedLabels, lastDoubtful;
let queue = Promise.resolve();
// It rises when the page no longer shows what a waiting key was pressed for.
let epoch = 0;

const say = (text) => (byId("message").textContent = text);

async function request(path, body) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server has stopped. Your edits are kept: run cacscore review again");
  });
  if (response.status === 409) await open(scan);
  if (!response.ok) throw new Error(await response.text());
  return response;
}

// One thing at a time, so that a key pressed straight after a click acts on that click.
function inTurn(work, { always = false, isEdit = false, ifDropped = "" } = {}) {
  const pressedIn = epoch;
  queue = queue.then(async () => {
    if (pressedIn !== epoch && !always) return byId("message").append(ifDropped);
    say("");
    await work();
  }).catch((error) => {
    if (isEdit) epoch++;
    say(error.message);
  });
}

async function post(action, extra = {}) {
  const body = { version: state.version, reviewer: byId("reviewer").value, selection, ...extra };
  return (await request(`scans/${scan}/${action}`, body)).json();
}

function show(newState) {
  viewer.state = state = newState;
  [selection, viewer.selected, viewer.outline] = [undefined, [], []];
  showPanel(state, { onLesion: (lesion) => inTurn(() => visit(lesion)), onChoice: choose });
  markUnsaved(byId("scans").selectedOptions[0], state.unsaved);
  viewer.draw();
  document.body.dataset.version = state.version;
}

function markUnsaved(option, unsaved) {
  if (option) option.textContent = option.dataset.name + (unsaved ? ", unsaved edits" : "");
}

async function open(id) {
  say("Opening");
  const opened = await (await request(`scans/${id}`)).json();
  location.hash = byId("scans").value = scan = id;
  viewer.open(opened, async (z) => new Int16Array(await (await request(`scans/${id}/slices/${z}`)).arrayBuffer()));
  show(opened);
  byId("slice").max = state.shape[0] - 1;
  const first = state.lesions.find((lesion) => lesion.doubts.length) ?? state.lesions[0];
  say("");
  await goTo(first ? first.voxel[0] : Math.round((state.focus[0][0] + 2 * state.focus[0][1]) / 3));
  lastDoubtful = undefined;
  epoch++;
}

async function goTo(z) {
  await viewer.goTo(z).catch((error) => say(error.message));
  byId("slice").value = viewer.z;
  showPlace();
}

function showPlace(hu) {
  byId("place").textContent = `Slice ${(viewer.shownZ ?? viewer.z) + 1} of ${state.shape[0]}${hu === undefined ? "" : `, ${hu} HU`}`;
}

function isSelected([z, row, column]) {
  const flat = (z * state.shape[1] + row) * state.shape[2] + column;
  return viewer.selected.some(([start, length]) => flat >= start && flat < start + length);
}

async function select(chosen) {
  [selection, viewer.selected] = [undefined, []];
  try {
    const found = await post("select", { selection: chosen });
    [selection, selectedLabels, viewer.selected] = [chosen, found.labels, found.runs];
    say(`${found.name} selected. Choose its label above.`);
  } finally {
    viewer.outline = [];
    viewer.draw();
    state.lesions.forEach((lesion, n) => byId("lesions").children[n].setAttribute("aria-current", isSelected(lesion.voxel)));
  }
}

async function visit(lesion) {
  const [z, ...point] = lesion.voxel;
  [viewer.centre, viewer.fieldMm] = [point, Math.min(viewer.fieldMm, 110)];
  await goTo(z);
  await select({ slice: z, point });
}

async function change(action, extra) {
  show(await post(action, extra));
  say(state.log.at(-1));
}

async function edit(choice) {
  if (!selection) throw new Error("Click a lesion first");
  let inView = false;
  viewer.eachPixel(viewer.selected, () => (inView = true));
  if (!inView) {
    await goTo(selection.slice);
    throw new Error("The selection is on this slice. Choose its label again");
  }
  await change("edit", choice);
}

const choose = ({ label, hardware }) => inTurn(() => edit({ label, hardware }), { isEdit: true });

const confirmLesion = () => inTurn(async () => {
  const [label, ...others] = selection ? selectedLabels : [];
  if (!label) throw new Error("Click a lesion first");
  if (others.length) throw new Error("The selection has several labels. Choose one for all of it");
  if (state.choices.find((each) => each.label === label)?.hardware) throw new Error("Choose its kind");
  await edit({ label });
});

const undo = () => inTurn(() => change("undo"), { isEdit: true });
const save = () => inTurn(async () => {
  say("Saving");
  show(await post("save"));
  await listScans();
  say("Saved");
}, { ifDropped: " (Not saved.)" });
const nextDoubtful = () => inTurn(async () => {
  const doubtful = state.lesions.filter((lesion) => lesion.doubts.length);
  if (!doubtful.length) throw new Error("No doubtful lesion is left");
  // One that has been dealt with leaves its place in the list to the next.
  const at = doubtful.findIndex((lesion) => String(lesion.voxel) === lastDoubtful?.voxel);
  const place = (at < 0 ? lastDoubtful?.place ?? 0 : at + 1) % doubtful.length;
  lastDoubtful = { place, voxel: String(doubtful[place].voxel) };
  await visit(doubtful[place]);
});

async function listScans() {
  const listing = await (await request("scans")).json();
  byId("reviewer").value ||= listing.reviewer;
  byId("scans").replaceChildren(...listing.scans.map(({ id, name, unsaved }) => {
    const option = Object.assign(element("option"), { value: id });
    option.dataset.name = name;
    markUnsaved(option, unsaved);
    return option;
  }));
  byId("scans").hidden = listing.scans.length < 2;
  byId("scans").value = scan;
  return listing.scans;
}

function watchPointer(canvas) {
  let drag;
  canvas.oncontextmenu = (event) => event.preventDefault();
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    const mode = event.button === 2 ? "window" : event.button === 1 || event.shiftKey ? "pan" : "outline";
    drag = { mode, start: event, last: event, points: [viewer.pointAt(event)], moved: false };
  };
  canvas.onpointermove = (event) => {
    if (!state) return;
    const point = viewer.pointAt(event);
    showPlace(viewer.valueAt(point));
    if (!drag) return;
    drag.moved ||= Math.hypot(event.clientX - drag.start.clientX, event.clientY - drag.start.clientY) > DRAG_PIXELS;
    if (drag.mode === "window") {
      viewer.window.width = Math.max(20, viewer.window.width + 4 * (event.clientX - drag.last.clientX));
      viewer.window.level += 2 * (event.clientY - drag.last.clientY);
    } else if (drag.mode === "pan") {
      viewer.centre = viewer.centre.map((at, axis) => at + drag.points[0][axis] - point[axis]);
    } else if (drag.points.length < MAX_OUTLINE_POINTS) {
      drag.points.push(point);
      viewer.outline = drag.points;
    }
    drag.last = event;
    viewer.draw();
  };
  canvas.onpointerup = () => {
    if (drag?.mode === "outline") {
      const shape = drag.moved ? { outline: drag.points, all_slices: byId("through").checked } : { point: drag.points[0] };
      const chosen = { slice: viewer.shownZ, ...shape };
      inTurn(() => select(chosen));
    }
    drag = undefined;
  };
  canvas.onwheel = (event) => {
    event.preventDefault();
    if (event.ctrlKey) viewer.zoom(event.deltaY < 0 ? 1.2 : 1 / 1.2, viewer.pointAt(event));
    else goTo(viewer.z - Math.sign(event.deltaY));
  };
}

const KEYS = {
  arrowup: () => goTo(viewer.z + 1),
  arrowdown: () => goTo(viewer.z - 1),
  "+": () => viewer.zoom(1.25),
  "=": () => viewer.zoom(1.25),
  "-": () => viewer.zoom(0.8),
  r: () => viewer.resetView(),
  o: () => byId("overlay").click(),
  b: () => byId("bright").click(),
  n: nextDoubtful,
  u: undo,
  enter: confirmLesion,
  delete: () => choose({ label: 0 }),
  backspace: () => choose({ label: 0 }),
};

document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  const typing = event.target.matches("#reviewer, #scans");
  if (!state || event.altKey) return;
  const choice = state.choices.find((each) => each.key === key);
  const plain = typing ? undefined : KEYS[key] ?? (choice && (() => choose(choice)));
  const action = event.ctrlKey || event.metaKey ? { s: save, z: typing || event.shiftKey ? undefined : undo }[key] : plain;
  if (!action || (key === "enter" && (!selection || event.target.matches("header button")))) return;
  event.preventDefault();
  action();
};

watchPointer(byId("image"));
for (const [id, action] of Object.entries({ undo, save })) {
  byId(id).onclick = (event) => {
    if (event.detail) byId(id).blur(); // After a click with the mouse, Enter confirms a lesion.
    action();
  };
}
byId("next").onclick = nextDoubtful;
byId("slice").oninput = (event) => goTo(Number(event.target.value));
byId("scans").onchange = (event) => {
  const id = event.target.value;
  event.target.value = scan; // It changes once the scan has opened.
  event.target.blur();
  inTurn(() => open(id), { always: true, isEdit: true });
};
byId("window").onchange = (event) => {
  [viewer.window.level, viewer.window.width] = event.target.value.split(" ").map(Number);
  event.target.blur();
  viewer.draw();
};
for (const [id, flag] of [["overlay", "showOverlay"], ["bright", "showBright"]]) {
  byId(id).onchange = (event) => {
    viewer[flag] = event.target.checked;
    viewer.draw();
  };
}
inTurn(async () => {
  const ids = (await listScans()).map(({ id }) => String(id));
  await open(ids.find((id) => id === location.hash.slice(1)) ?? ids[0]);
});
