// The listing. Only the rows in view exist, so its length does not matter. It is one stop for the Tab key.

const ROW_HEIGHT = 20; // as --row-height
const SPARE_ROWS = 10;
const MIN_INSTRUCTION_CHARS = 30; // a narrower pane scrolls sideways
const HANGING_CHARS = 2; // as the indent of .instruction
const CURVE_COLUMNS = 500; // as the curve's viewBox

// The lines of an instruction that has room for so many characters. It breaks after a space where it can.
function wrapped(text, chars) {
  const room = chars - HANGING_CHARS;
  return text.length <= chars ? [text] : text.match(new RegExp(`.{1,${room - 1}}(?: |$)|.{1,${room}}`, "g"));
}

class Listing {
  // `code` is what listing.py writes. A position is the index of an instruction.
  constructor(pane, code, { onChoose, onDetails }) {
    Object.assign(this, { code, onChoose, onDetails, matches: new Set(), chosen: -1, drawn: new Map() });
    // A row is a block's heading, or an instruction with its block.
    this.rows = [];
    this.rowOf = new Map();
    for (const block of code.blocks) {
      this.rows.push({ block });
      for (let position = block.start; position < block.end; position++) {
        this.rowOf.set(position, this.rows.push({ block, position }) - 1);
      }
    }
    this.view = pane.querySelector(".listing");
    this.body = pane.querySelector(".rows");
    this.ruler = pane.querySelector(".captions .instruction");
    this.drawCurve(pane.querySelector(".curve"));
    this.view.onscroll = () => this.draw();
    this.view.onkeydown = (event) => this.press(event);
    this.view.oncopy = (event) => this.copy(event);
    this.body.onmousedown = (event) => this.startSelecting(event);
    this.layOut();
    new ResizeObserver(() => this.layOut()).observe(this.view);
  }

  // Long instructions wrap, so the rows' heights follow the pane's width. `tops` ends with the last row's bottom.
  layOut() {
    const caption = new Range();
    caption.selectNodeContents(this.ruler);
    const charPixels = caption.getBoundingClientRect().width / this.ruler.textContent.length;
    if (!charPixels) return;
    const chars = Math.max(Math.floor((this.view.clientWidth - this.ruler.offsetLeft) / charPixels) - 1, MIN_INSTRUCTION_CHARS);
    if (chars !== this.chars) {
      const first = this.tops ? this.rowAt(this.view.scrollTop) : 0;
      this.chars = chars;
      this.lines = this.code.texts.map(([text]) => wrapped(text, chars));
      this.tops = [0];
      for (const { position } of this.rows) {
        this.tops.push(this.tops.at(-1) + ROW_HEIGHT * (this.lines[this.code.text[position]]?.length ?? 1));
      }
      this.drawn.clear();
      this.body.replaceChildren();
      this.body.style.height = `${this.tops.at(-1)}px`;
      this.view.scrollTop = this.tops[first];
    }
    this.draw();
  }

  rowAt(pixels) {
    let [first, last] = [0, this.rows.length - 1];
    while (first < last) {
      const middle = Math.ceil((first + last) / 2);
      [first, last] = this.tops[middle] <= pixels ? [middle, last] : [first, middle - 1];
    }
    return first;
  }

  // The height that the captions leave to the rows.
  get height() {
    return this.view.clientHeight - ROW_HEIGHT;
  }

  mark(positions) {
    this.matches = new Set(positions);
    this.draw();
  }

  show(position) {
    const top = this.tops[this.rowOf.get(position)];
    const offset = top - this.view.scrollTop;
    if (offset < ROW_HEIGHT || offset > (this.height * 2) / 3) this.view.scrollTop = top - 4 * ROW_HEIGHT;
    this.choose(position);
  }

  choose(position) {
    this.chosen = position;
    this.draw();
    this.onChoose(position, this.rows[this.rowOf.get(position)].block);
  }

  // The row that a key moves to. Once the chosen row is scrolled away, the keys go on from what is in view.
  rowAfter(key, row) {
    const { scrollTop } = this.view;
    const isInView = this.tops[row + 1] > scrollTop && this.tops[row] < scrollTop + this.height;
    const from = isInView ? this.tops[row] : scrollTop;
    return {
      ArrowDown: isInView ? row + 1 : this.rowAt(scrollTop + ROW_HEIGHT - 1),
      ArrowUp: isInView ? row - 1 : this.rowAt(scrollTop + this.height) - 1,
      PageDown: this.rowAt(from + this.height - ROW_HEIGHT),
      PageUp: this.rowAt(from - this.height + ROW_HEIGHT),
      Home: 0,
      End: this.rows.length - 1,
    }[key];
  }

  moveTo(wanted, from, turnsPage) {
    const beside = wanted + (wanted < from ? -1 : 1); // a heading is passed over
    const row = [wanted, beside, wanted + 1].find((each) => this.rows[each]?.position !== undefined) ?? from;
    const top = this.view.scrollTop + (turnsPage ? Math.sign(row - from) * (this.height - ROW_HEIGHT) : 0);
    this.view.scrollTop = clamp(top, this.tops[row + 1] - this.height, this.tops[row] - ROW_HEIGHT);
    this.choose(this.rows[row].position);
  }

  press(event) {
    const row = this.rowOf.get(this.chosen);
    const next = this.rowAfter(event.key, row);
    if (next !== undefined) {
      this.moveTo(next, row, event.key.startsWith("Page"));
    } else if (event.key === "Enter") {
      this.show(this.chosen);
      this.drawn.get(row).querySelector(".target, button")?.click();
    } else if (isSelectAll(event)) {
      this.select(0, this.rows.length - 1);
    } else return;
    event.preventDefault();
  }

  select(from, to) {
    const [first, last] = [Math.min(from, to), Math.max(from, to)].map((row) => this.drawn.get(row) ?? this.addRow(row));
    getSelection().setBaseAndExtent(first, 0, last, last.childNodes.length);
  }

  // A drag that leaves its row selects whole rows, up to the pane's edge. The browser would take the page beyond.
  startSelecting(start) {
    if (start.button !== 0) return;
    const rowUnder = ({ clientY }) => {
      const offset = clientY - this.view.getBoundingClientRect().top - ROW_HEIGHT;
      return this.rowAt(this.view.scrollTop + clamp(offset, 0, this.height - 1));
    };
    if (!start.shiftKey || this.anchor === undefined) this.anchor = rowUnder(start);
    document.body.classList.add("selecting");
    const finish = (end) => {
      document.body.classList.remove("selecting");
      if (rowUnder(end) !== this.anchor || !this.view.contains(end.target)) this.select(this.anchor, rowUnder(end));
    };
    addEventListener("mouseup", finish, { once: true });
  }

  // The rows between the ends of a selection may not exist, so their text comes from the data.
  copy(event) {
    const ends = this.selectionEnds();
    if (!ends.length) return;
    const lines = this.rows.slice(Math.min(...ends), Math.max(...ends) + 1).map(({ block, position }) => {
      if (position !== undefined) return `\t${this.code.texts[this.code.text[position]][0]}\n`;
      return block.label ? `${block.label}:\n` : "";
    });
    // Within one instruction it is the selected words, without the breaks of its wrapping.
    const isPart = ends.length === 1 && getSelection().anchorNode !== this.drawn.get(ends[0]);
    event.clipboardData.setData("text/plain", isPart ? getSelection().toString().replace(/[\r\n]/g, "") : lines.join(""));
    event.preventDefault();
  }

  selectionEnds() {
    const { anchorNode, focusNode, isCollapsed } = getSelection();
    const isEnd = ([, row]) => row.contains(anchorNode) || row.contains(focusNode);
    return isCollapsed ? [] : [...this.drawn].filter(isEnd).map(([index]) => index);
  }

  marginCell(column, position, text) {
    const cell = column.cells[position];
    const node = element(cell?.words ? "button" : "span", `margin of-${column.name} ${cell?.style ?? ""}`, cell?.text ?? "");
    node.style.setProperty("--share", `${100 * (cell?.share ?? 0)}%`);
    if (cell) node.title = cell.words?.join(" ") ?? column.title;
    if (cell?.words) {
      node.tabIndex = -1;
      node.onclick = (event) => {
        event.stopPropagation();
        this.choose(position);
        this.onDetails(text, cell);
      };
    }
    return node;
  }

  instructionCell({ block, position }, text, kind) {
    if (block.target === null || position !== block.end - 1) return element("span", `instruction ${kind}`, text);
    const cut = text.search(/[^ \n][^ ]*$/);
    const link = Object.assign(element("a", "target", text.slice(cut)), { title: "Go to the branch's target" });
    link.onclick = (event) => {
      event.stopPropagation();
      this.show(block.target);
    };
    return element("span", "instruction", text.slice(0, cut), link);
  }

  instructionRow(row) {
    const { code } = this;
    const { position } = row;
    const [text, kind] = code.texts[code.text[position]];
    const source = code.sources[code.source[position]];
    const live = element("span", "margin live", code.live[position] ?? "");
    live.style.setProperty("--share", `${(100 * code.live[position]) / (code.peak || 1)}%`);
    const node = element(
      "div",
      "row",
      element("span", "margin line", code.line[position]),
      Object.assign(element("span", "margin source", source?.brief ?? ""), { title: source?.name ?? "" }),
      live,
      ...code.columns.map((column) => this.marginCell(column, position, text)),
      this.instructionCell(row, this.lines[code.text[position]].join("\n"), kind),
    );
    node.onclick = () => this.choose(position);
    return node;
  }

  addRow(index) {
    const row = this.rows[index];
    const node = row.position === undefined ? element("div", "row heading", row.block.title) : this.instructionRow(row);
    if (row.block.loop) node.classList.add(row.block.loop);
    Object.assign(node.style, { top: `${this.tops[index]}px`, height: `${this.tops[index + 1] - this.tops[index]}px` });
    const next = Math.min(...[...this.drawn.keys()].filter((other) => other > index));
    this.body.insertBefore(node, this.drawn.get(next) ?? null);
    this.drawn.set(index, node);
    return node;
  }

  // Rows that stay in view are kept, and so are the ends of a selection, which would be lost with them.
  draw() {
    const top = this.rowAt(this.view.scrollTop);
    const count = this.rowAt(this.view.scrollTop + this.height) + 1 - top;
    const first = Math.max(top - SPARE_ROWS, 0);
    const end = Math.min(top + count + SPARE_ROWS, this.rows.length);
    const held = this.selectionEnds();
    for (const [index, node] of this.drawn) {
      if ((index < first || index >= end) && !held.includes(index) && this.drawn.delete(index)) node.remove();
    }
    for (let index = first; index < end; index++) if (!this.drawn.has(index)) this.addRow(index);
    for (const [index, node] of this.drawn) {
      node.classList.toggle("match", this.matches.has(this.rows[index].position));
      node.classList.toggle("chosen", this.rows[index].position === this.chosen);
    }
    this.window.setAttribute("x", (CURVE_COLUMNS * top) / this.rows.length);
    this.window.setAttribute("width", Math.max((CURVE_COLUMNS * count) / this.rows.length, 1));
  }

  // Live VGPRs over the whole listing, with the main loop and the red cells of the margin marked.
  drawCurve(curve) {
    const rowsPerColumn = this.rows.length / CURVE_COLUMNS;
    const paths = { live: "M0 100", loop: "", bad: "" };
    const isBad = ({ position }) => this.code.columns.some(({ cells }) => cells[position]?.style === "bad");
    for (let column = 0; column < CURVE_COLUMNS; column++) {
      const rows = this.rows.slice(Math.floor(column * rowsPerColumn), Math.ceil((column + 1) * rowsPerColumn));
      const live = Math.max(...rows.map(({ block, position }) => this.code.live[position ?? block.start] ?? 0));
      paths.live += `V${100 - (90 * live) / (this.code.peak || 1)}h1`;
      if (rows.some(({ block }) => block.loop === "in-main-loop")) paths.loop += `M${column} 0h1v100h-1z`;
      if (rows.some(isBad)) paths.bad += `M${column} 80h1v20h-1z`;
    }
    paths.live += "V100z";
    for (const [name, path] of Object.entries(paths)) curve.querySelector(`.${name}`).setAttribute("d", path);
    this.window = curve.querySelector(".window");
    curve.onpointerdown = curve.onpointermove = (event) => {
      if (!event.buttons) return;
      const share = (event.clientX - curve.getBoundingClientRect().left) / curve.clientWidth;
      this.view.scrollTop = this.tops[Math.round(clamp(share, 0, 1) * this.rows.length)] - this.height / 2;
    };
  }
}
