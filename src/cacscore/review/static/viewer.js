// Draws one slice with its overlay, and turns the pointer into voxels. It knows nothing of edits.

const CACHED_SLICES = 160;
const PREFETCHED = 6;
const BRIGHT = [213, 94, 0];

export class Viewer {
  window = { level: 150, width: 800 };
  showOverlay = true;
  showBright = false;
  selected = [];
  outline = [];

  constructor(canvas) {
    this.canvas = canvas;
    this.layer = document.createElement("canvas");
    new ResizeObserver(() => this.draw()).observe(canvas);
  }

  open(state, fetchSlice) {
    this.state = state;
    this.fetchSlice = fetchSlice;
    this.slices = new Map();
    this.hu = null;
    [, this.layer.height, this.layer.width] = state.shape;
    this.resetView();
  }

  resetView() {
    const [, rows, columns] = this.state.focus;
    const [, rowMm, columnMm] = this.state.spacing;
    this.centre = [(rows[0] + rows[1]) / 2, (columns[0] + columns[1]) / 2];
    this.fieldMm = 1.1 * Math.max((rows[1] - rows[0]) * rowMm, (columns[1] - columns[0]) * columnMm);
    this.draw();
  }

  async goTo(z) {
    z = this.z = Math.max(0, Math.min(z, this.state.shape[0] - 1));
    const slices = this.slices;
    const hu = await this.slice(z).catch((error) => {
      if (z === this.z) this.z = this.shownZ ?? z;
      throw error;
    });
    if (z !== this.z || slices !== this.slices) return;
    // The pixels and the overlay change together, so that they can never show two slices.
    [this.hu, this.shownZ] = [hu, z];
    this.draw();
    this.canvas.dataset.slice = z;
    for (let step = 1; step <= PREFETCHED; step++) {
      for (const near of [z - step, z + step]) {
        if (near >= 0 && near < this.state.shape[0]) this.slice(near).catch(() => {});
      }
    }
  }

  slice(z) {
    const slices = this.slices;
    if (!slices.has(z)) {
      if (slices.size >= CACHED_SLICES) slices.delete(slices.keys().next().value);
      const pending = this.fetchSlice(z);
      pending.catch(() => slices.delete(z));
      slices.set(z, pending);
    }
    return slices.get(z);
  }

  // Screen pixels for each row and each column.
  scale() {
    const perMm = Math.min(this.canvas.clientWidth, this.canvas.clientHeight) / this.fieldMm;
    return this.state.spacing.slice(1).map((mm) => mm * perMm);
  }

  // (row, column), with whole numbers at pixel centres.
  pointAt(event) {
    const box = this.canvas.getBoundingClientRect();
    const offsets = [event.clientY - box.top - box.height / 2, event.clientX - box.left - box.width / 2];
    return this.scale().map((scale, axis) => this.centre[axis] + offsets[axis] / scale);
  }

  valueAt(point) {
    const [row, column] = point.map(Math.round);
    const [, rows, columns] = this.state.shape;
    return row >= 0 && row < rows && column >= 0 && column < columns ? this.hu?.[row * columns + column] : undefined;
  }

  zoom(factor, about = this.centre) {
    const fieldMm = Math.max(15, Math.min(this.fieldMm / factor, 1000));
    this.centre = this.centre.map((at, axis) => about[axis] + ((at - about[axis]) * fieldMm) / this.fieldMm);
    this.fieldMm = fieldMm;
    this.draw();
  }

  // Calls back with each pixel of the shown slice that some runs cover.
  eachPixel(runs, callback) {
    const size = this.hu.length;
    const first = this.shownZ * size;
    for (const [start, length] of runs) {
      const end = Math.min(start + length - first, size);
      for (let pixel = Math.max(start - first, 0); pixel < end; pixel++) callback(pixel);
    }
  }

  draw() {
    if (!this.hu) return;
    const { canvas, layer, hu, state } = this;
    const image = new ImageData(layer.width, layer.height);
    const rgba = image.data;
    const low = this.window.level - this.window.width / 2;
    const gain = 255 / this.window.width;
    const brightFrom = this.showBright ? state.threshold : Infinity;
    for (let pixel = 0; pixel < hu.length; pixel++) {
      rgba[4 * pixel] = rgba[4 * pixel + 1] = rgba[4 * pixel + 2] = (hu[pixel] - low) * gain;
      rgba[4 * pixel + 3] = 255;
      if (hu[pixel] >= brightFrom) rgba.set(BRIGHT, 4 * pixel);
    }
    for (const piece of this.showOverlay ? state.pieces : []) {
      const rgb = [1, 3, 5].map((at) => parseInt(piece.colour.slice(at, at + 2), 16));
      this.eachPixel(piece.runs, (pixel) => rgba.set(rgb, 4 * pixel));
    }
    layer.getContext("2d").putImageData(image, 0, 0);

    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const context = canvas.getContext("2d");
    const [rowScale, columnScale] = this.scale().map((scale) => scale * devicePixelRatio);
    const left = canvas.width / 2 - this.centre[1] * columnScale;
    const top = canvas.height / 2 - this.centre[0] * rowScale;
    context.setTransform(columnScale, 0, 0, rowScale, left, top);
    context.drawImage(layer, -0.5, -0.5);
    context.lineWidth = (1.5 * devicePixelRatio) / rowScale;
    context.strokeStyle = "white";
    this.drawSelection(context);
    context.resetTransform();
    context.font = `${15 * devicePixelRatio}px system-ui`;
    context.fillStyle = "#aab2ba";
    context.fillText("R", 10, canvas.height / 2);
    context.fillText("L", canvas.width - 20 * devicePixelRatio, canvas.height / 2);
    context.fillText("A", canvas.width / 2, 20 * devicePixelRatio);
  }

  drawSelection(context) {
    context.beginPath();
    for (const [row, column] of this.outline) context.lineTo(column, row);
    const pixels = new Set();
    this.eachPixel(this.selected, (pixel) => pixels.add(pixel));
    const width = this.layer.width;
    for (const pixel of pixels) {
      const [x, y] = [(pixel % width) - 0.5, Math.floor(pixel / width) - 0.5];
      const sides = [[-1, 0, 0, 0, 1], [1, 1, 0, 1, 1], [-width, 0, 0, 1, 0], [width, 0, 1, 1, 1]];
      for (const [step, x0, y0, x1, y1] of sides) {
        if (pixels.has(pixel + step)) continue;
        context.moveTo(x + x0, y + y0);
        context.lineTo(x + x1, y + y1);
      }
    }
    context.stroke();
  }
}
