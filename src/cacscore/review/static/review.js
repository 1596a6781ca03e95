// Connects the pointer and the keys to the server, which makes every edit and every score.

import { byId, element, showPanel } from "./panel.js";
import { Viewer } from "./viewer.js";

const DRAG_PIXELS = 5;
const MAX_OUTLINE_POINTS = 1500;
export const viewer = new Viewer(byId("image"));
let scan, state, selection;
let queue = Promise.resolve();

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
function inTurn(work) {
  queue = queue.then(async () => {
    byId("message").textContent = "";
    await work();
  }).catch((error) => (byId("message").textContent = error.message));
}

async function post(action, extra = {}) {
  const body = { version: state.version, reviewer: byId("reviewer").value, selection, ...extra };
  return (await request(`scans/${scan}/${action}`, body)).json();
}

function show(newState) {
  viewer.state = state = newState;
  [selection, viewer.selected, viewer.outline] = [undefined, [], []];
  showPanel(state, { onLesion: (lesion) => inTurn(() => visit(lesion)), onChoice: choose });
  viewer.draw();
  document.body.dataset.version = state.version;
}

async function open(id) {
  const opened = await (await request(`scans/${id}`)).json();
  location.hash = byId("scans").value = scan = id;
  viewer.open(opened, async (z) => new Int16Array(await (await request(`scans/${id}/slices/${z}`)).arrayBuffer()));
  show(opened);
  byId("slice").max = state.shape[0] - 1;
  const first = state.lesions.find((lesion) => lesion.doubts.length) ?? state.lesions[0];
  await goTo(first ? first.voxel[0] : Math.round((state.focus[0][0] + 2 * state.focus[0][1]) / 3));
}

async function goTo(z) {
  await viewer.goTo(z).catch((error) => (byId("message").textContent = error.message));
  byId("slice").value = viewer.z;
  showPlace();
}

function showPlace(hu) {
  byId("place").textContent = `Slice ${viewer.z + 1} of ${state.shape[0]}${hu === undefined ? "" : `, ${hu} HU`}`;
}

const selectedPiece = () => state.pieces.find((each) => each.runs[0][0] === viewer.selected[0]?.[0]);

async function select(chosen) {
  [selection, viewer.selected] = [undefined, []];
  try {
    viewer.selected = await post("select", { selection: chosen });
    selection = chosen;
    const choice = state.choices.find((each) => each.label === selectedPiece()?.label);
    const name = choice?.hardware ? "Hardware" : choice?.name;
    byId("message").textContent = `${name ?? (chosen.outline ? "Part" : "Unlabelled calcium")} selected. Choose its label above.`;
  } finally {
    viewer.outline = [];
    viewer.draw();
  }
}

async function visit(lesion) {
  const [z, ...point] = lesion.voxel;
  [viewer.centre, viewer.fieldMm] = [point, Math.min(viewer.fieldMm, 110)];
  [...byId("lesions").children].forEach((row, n) => row.setAttribute("aria-current", state.lesions[n] === lesion));
  await goTo(z);
  await select({ slice: z, point });
  selection.lesion = lesion;
}

function choose({ label, hardware }) {
  inTurn(async () => {
    if (!selection) throw new Error("Click a lesion first");
    show(await post("edit", { label, hardware }));
  });
}

function confirmLesion() {
  inTurn(async () => {
    const piece = selectedPiece();
    if (!piece) throw new Error("Click a lesion first");
    if (state.choices.find((each) => each.label === piece.label)?.hardware) throw new Error("Choose its kind");
    show(await post("edit", { label: piece.label }));
  });
}

const undo = () => inTurn(async () => show(await post("undo")));
const save = () => inTurn(async () => {
  byId("message").textContent = "Saving";
  show(await post("save"));
  await listScans();
  byId("message").textContent = "Saved";
});
const nextDoubtful = () => inTurn(async () => {
  const doubtful = state.lesions.filter((lesion) => lesion.doubts.length);
  if (!doubtful.length) throw new Error("No doubtful lesion is left");
  await visit(doubtful[(doubtful.indexOf(selection?.lesion) + 1) % doubtful.length]);
});

async function listScans() {
  const listing = await (await request("scans")).json();
  byId("reviewer").value ||= listing.reviewer;
  byId("scans").replaceChildren(...listing.scans.map(({ id, name }) => Object.assign(element("option", name), { value: id })));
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
  const typing = event.target === byId("reviewer");
  if (!state || event.altKey) return;
  const choice = state.choices.find((each) => each.key === key);
  const plain = typing ? undefined : KEYS[key] ?? (choice && (() => choose(choice)));
  const action = event.ctrlKey || event.metaKey ? { s: save, z: typing ? undefined : undo }[key] : plain;
  if (!action || (key === "enter" && !selection)) return;
  event.preventDefault();
  action();
};

watchPointer(byId("image"));
byId("undo").onclick = undo;
byId("save").onclick = save;
byId("next").onclick = nextDoubtful;
byId("slice").oninput = (event) => goTo(Number(event.target.value));
byId("scans").onchange = (event) => {
  const id = event.target.value;
  event.target.value = scan; // It changes once the scan has opened.
  event.target.blur();
  inTurn(() => open(id));
};
byId("window").onchange = (event) => {
  [viewer.window.level, viewer.window.width] = event.target.value.split(" ").map(Number);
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
