// Pans and zooms the control-flow graph. Only the shapes in view are attached, or zooming would crawl.

const MIN_SCALE = 0.05;
const MAX_SCALE = 3;
const MAX_LONG_EDGES = 40;
const CLICK_SLACK_PIXELS = 4;

class Graph {
  constructor(pane, onBlock) {
    this.svg = pane.querySelector(".graph");
    this.scene = pane.querySelector(".scene");
    this.shapes = [...this.scene.children].map((node) => {
      const [top, bottom] = node.dataset.span.split(" ").map(Number);
      return { node, top, bottom };
    });
    this.scene.replaceChildren();
    this.onBlock = onBlock;
    this.svg.addEventListener("pointerdown", (event) => this.drag(event));
    this.svg.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    pane.querySelector(".zoom-in").onclick = () => this.zoom(1.3);
    pane.querySelector(".zoom-out").onclick = () => this.zoom(1 / 1.3);
    pane.querySelector(".fit").onclick = () => this.fit(true);
    this.fit(false);
    new ResizeObserver(() => this.place(this.x, this.y, this.scale)).observe(this.svg);
  }

  // Long edges are slow to paint and hide each other in their lanes, so those that end in view go first.
  shapesInView() {
    const [first, last] = [-this.y / this.scale, (this.svg.clientHeight - this.y) / this.scale];
    const inView = this.shapes.filter(({ top, bottom }) => bottom >= first && top <= last);
    const length = ({ top, bottom }) => bottom - top;
    const passes = ({ top, bottom }) => top < first && bottom > last;
    const long = inView.filter((shape) => shape.node.matches(".arrow") && length(shape) > last - first);
    long.sort((a, b) => passes(a) - passes(b) || length(a) - length(b));
    const spared = new Set(long.slice(MAX_LONG_EDGES));
    return inView.filter((shape) => !spared.has(shape));
  }

  place(x, y, scale) {
    Object.assign(this, { x, y, scale });
    this.scene.replaceChildren(...this.shapesInView().map(({ node }) => node));
    this.scene.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  }

  fit(alsoHeight) {
    const [left, width, height] = this.scene.dataset.extent.split(" ").map(Number);
    const { clientWidth, clientHeight } = this.svg;
    const fitting = Math.min(1, (clientWidth - 12) / width, alsoHeight ? clientHeight / height : 1);
    const scale = Math.max(fitting, MIN_SCALE);
    this.place(clientWidth / 2 - (left + width / 2) * scale, 0, scale);
  }

  zoom(factor, x = this.svg.clientWidth / 2, y = this.svg.clientHeight / 2) {
    const scale = Math.min(Math.max(this.scale * factor, MIN_SCALE), MAX_SCALE);
    const growth = scale / this.scale;
    this.place(x - (x - this.x) * growth, y - (y - this.y) * growth, scale);
  }

  // A pinch on a touchpad arrives as a wheel event with Ctrl.
  wheel(event) {
    event.preventDefault();
    if (event.ctrlKey || event.metaKey) {
      const frame = this.svg.getBoundingClientRect();
      this.zoom(Math.exp(-event.deltaY / 300), event.clientX - frame.left, event.clientY - frame.top);
    } else {
      this.place(this.x - event.deltaX, this.y - event.deltaY, this.scale);
    }
  }

  drag(start) {
    const { x, y } = this;
    const block = start.target.closest(".block");
    let hasMoved = false;
    this.svg.setPointerCapture(start.pointerId);
    this.svg.onpointermove = (event) => {
      const [across, down] = [event.clientX - start.clientX, event.clientY - start.clientY];
      hasMoved ||= Math.hypot(across, down) > CLICK_SLACK_PIXELS;
      if (hasMoved) this.place(x + across, y + down, this.scale);
    };
    this.svg.onlostpointercapture = () => (this.svg.onpointermove = null);
    this.svg.onpointerup = () => {
      if (block && !hasMoved) this.onBlock(Number(block.dataset.block));
    };
  }

  choose(block) {
    this.chosen?.node.classList.remove("chosen");
    this.chosen = this.shapes.find(({ node }) => node.dataset.block === String(block));
    this.chosen.node.classList.add("chosen");
    const top = this.chosen.top * this.scale;
    if (top + this.y < 0 || top + this.y > this.svg.clientHeight - 60) {
      this.place(this.x, this.svg.clientHeight / 3 - top, this.scale);
    }
  }
}
