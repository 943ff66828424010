// Pans and zooms the control-flow graph. Only the shapes in view are attached, or zooming would crawl.

const MAX_SCALE = 3;
// Below this no text can be read, so the graph keeps its width and becomes an overview.
const MIN_READABLE_SCALE = 0.35;
const MAX_LONG_EDGES = 40;
const CLICK_SLACK_PIXELS = 4;

class Graph {
  constructor(pane, onBlock) {
    this.svg = pane.querySelector(".graph");
    this.scene = pane.querySelector(".scene");
    [this.left, this.width, this.height] = this.scene.dataset.extent.split(" ").map(Number);
    this.shapes = [...this.scene.children].map((node) => {
      const [top, bottom] = node.dataset.span.split(" ").map(Number);
      return { node, top, bottom, kind: node.classList[0] };
    });
    this.onBlock = onBlock;
    this.svg.addEventListener("pointerdown", (event) => this.drag(event));
    this.svg.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    pane.querySelector(".zoom-in").onclick = () => this.zoom(1.3);
    pane.querySelector(".zoom-out").onclick = () => this.zoom(1 / 1.3);
    pane.querySelector(".fit").onclick = () => this.centre(0, this.wholeScale());
    this.scene.replaceChildren();
    this.centre(0, this.widthScale());
    new ResizeObserver(() => this.centre(this.y, this.scale)).observe(this.svg);
  }

  widthScale() {
    return clamp((this.svg.clientWidth - 12) / this.width, MIN_READABLE_SCALE, 1);
  }

  wholeScale() {
    return Math.min(this.widthScale(), this.svg.clientHeight / this.height);
  }

  // Long edges are slow to paint and hide each other in their lanes, so those that end in view go first.
  shapesInView() {
    const [first, last] = [-this.y / this.scale, (this.svg.clientHeight - this.y) / this.scale];
    const length = ({ top, bottom }) => bottom - top;
    // Of the shapes that an overview puts on the same few pixels, one of each kind is enough.
    const taken = new Set();
    const isDistinct = ({ node, top, bottom, kind }) => {
      const [from, to] = [top, bottom].map((at) => Math.round((at * this.scale) / 3));
      const place = `${kind} ${from} ${to}`;
      if (this.scale >= MIN_READABLE_SCALE || node.matches(".main, .chosen")) return true;
      return (kind === "block" || to > from + 1) && !taken.has(place) && taken.add(place);
    };
    const inView = this.shapes.filter((shape) => shape.bottom >= first && shape.top <= last && isDistinct(shape));
    const passes = ({ top, bottom }) => top < first && bottom > last;
    const long = inView.filter((shape) => shape.kind === "arrow" && length(shape) > (last - first) / 2);
    long.sort((a, b) => passes(a) - passes(b) || length(a) - length(b));
    const spared = new Set(long.slice(MAX_LONG_EDGES));
    return inView.filter((shape) => !spared.has(shape));
  }

  // However it is dragged, the graph stays under the pane's middle, and in its upper half.
  place(x, y, scale) {
    const [middleX, middleY] = [this.svg.clientWidth / 2, this.svg.clientHeight / 2];
    this.scale = scale;
    this.across = Math.max(scale, MIN_READABLE_SCALE);
    this.x = clamp(x, middleX - (this.left + this.width) * this.across, middleX - this.left * this.across);
    this.y = clamp(y, Math.min(middleY - this.height * scale, 0), middleY);
    this.svg.classList.toggle("overview", scale < MIN_READABLE_SCALE);
    this.scene.replaceChildren(...this.shapesInView().map(({ node }) => node));
    this.scene.setAttribute("transform", `translate(${this.x} ${this.y}) scale(${this.across} ${scale})`);
  }

  centre(y, scale) {
    const across = Math.max(scale, MIN_READABLE_SCALE);
    this.place(this.svg.clientWidth / 2 - (this.left + this.width / 2) * across, y, scale);
  }

  zoom(factor, x = this.svg.clientWidth / 2, y = this.svg.clientHeight / 2) {
    const scale = clamp(this.scale * factor, Math.min(this.wholeScale(), MIN_READABLE_SCALE), MAX_SCALE);
    const widening = Math.max(scale, MIN_READABLE_SCALE) / this.across;
    this.place(x - (x - this.x) * widening, y - ((y - this.y) * scale) / this.scale, scale);
  }

  // A pinch on a touchpad arrives as a wheel event with Ctrl. At the graph's end, the page scrolls.
  wheel(event) {
    const { x, y } = this;
    const zooms = event.ctrlKey || event.metaKey;
    if (zooms) {
      const frame = this.svg.getBoundingClientRect();
      this.zoom(Math.exp(-event.deltaY / 300), event.clientX - frame.left, event.clientY - frame.top);
    } else {
      this.place(x - event.deltaX, y - event.deltaY, this.scale);
    }
    if (zooms || this.x !== x || this.y !== y) event.preventDefault();
  }

  drag(start) {
    const { x, y } = this;
    const block = start.target.closest(".block");
    let hasMoved = false;
    followPointer(this.svg, start, (across, down) => {
      hasMoved ||= Math.hypot(across, down) > CLICK_SLACK_PIXELS;
      if (hasMoved) this.place(x + across, y + down, this.scale);
    });
    this.svg.onpointerup = () => {
      if (block && !hasMoved) this.onBlock(Number(block.dataset.block));
    };
  }

  choose(block) {
    this.chosen?.node.classList.remove("chosen");
    this.chosen = this.shapes.find(({ node }) => node.dataset.block === String(block));
    this.chosen.node.classList.add("chosen");
    const top = this.chosen.top * this.scale;
    const fits = this.y >= 0 && this.y + this.height * this.scale <= this.svg.clientHeight + 1;
    const isInView = fits || (top + this.y >= 0 && top + this.y <= this.svg.clientHeight - 60);
    this.place(this.x, isInView ? this.y : Math.min(this.svg.clientHeight / 3 - top, 0), this.scale);
  }
}
