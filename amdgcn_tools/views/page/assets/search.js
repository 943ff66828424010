// The search bar of a listing. Code and source are searched apart, so that each has a true count.

const plain = (text) => text.toLowerCase().replace(/\s+/g, " ");

class Search {
  constructor(pane, listing) {
    Object.assign(this, { listing, code: listing.code, positions: [...listing.rowOf.keys()] });
    this.field = pane.querySelector("input");
    this.tally = pane.querySelector("output");
    this.other = pane.querySelector(".other-scope");
    this.field.oninput = () => this.find(this.field.value);
    this.field.onkeydown = (event) => {
      if (event.key === "Enter") this.step(event.shiftKey ? -1 : 1);
    };
    pane.querySelector(".previous").onclick = () => this.step(-1);
    pane.querySelector(".next").onclick = () => this.step(1);
  }

  // The instruction that a line, a label or a block names. A line with none stands for the next one.
  named(query) {
    const { code } = this;
    const line = Number(/^(?:line )?(\d+)$/.exec(query)?.[1]);
    return (
      (line >= code.first_line ? this.positions.find((at) => code.line[at] >= line) : undefined) ??
      code.labels.find(([name]) => [query, query.replace(/:$/, "")].includes(plain(name)))?.[1] ??
      code.blocks.find(({ index }) => `b${index}` === query)?.start
    );
  }

  // The source's matches are shown if they are asked for, or if the code has none.
  find(typed, wantsSource = false) {
    this.field.value = typed;
    // A chip may be pasted whole, as "16 x lds_read_b128".
    const query = plain(typed.trim()).replace(/^[\d,]+ x /, "");
    if (!query) return this.mark(null);
    const { code } = this;
    const holds = (text) => plain(text).includes(query);
    const inText = code.texts.map(([text, , names]) => holds(text) || code.names[names].some((name) => plain(name).startsWith(query)));
    const inSource = code.sources.map(({ name, text }) => holds(`${name} ${text}`));
    const labelled = new Set(code.labels.filter(([name]) => holds(`${name}:`)).map(([, position]) => position));
    const exact = this.named(query);
    const ofCode = this.positions.filter((at) => at === exact || labelled.has(at) || inText[code.text[at]]);
    const ofSource = this.positions.filter((at) => inSource[code.source[at]]);
    const isSource = ofSource.length > 0 && (wantsSource || !ofCode.length);
    this.mark(isSource ? ofSource : ofCode, isSource ? " from the source" : "");

    const lines = inSource.filter(Boolean).length;
    this.other.hidden = !ofCode.length || !lines;
    this.other.textContent = isSource ? `${ofCode.length} in the code` : `${lines} source line${lines > 1 ? "s" : ""}`;
    this.other.onclick = () => this.find(typed, !isSource);
    this.step(1, ((isSource ? undefined : exact) ?? this.listing.chosen) - 1);
  }

  findSource(source) {
    this.field.value = "";
    this.mark(this.positions.filter((at) => this.code.source[at] === source));
    this.step(1);
  }

  mark(matches, scope = "") {
    this.scope = scope;
    this.other.hidden = true;
    this.tally.value = matches ? `${matches.length} found` : "";
    this.listing.mark(matches ?? []);
  }

  step(direction, from = this.listing.chosen) {
    const matches = [...this.listing.matches];
    if (!matches.length) return;
    const beyond = direction > 0 ? matches.findIndex((at) => at > from) : matches.findLastIndex((at) => at < from);
    const index = beyond >= 0 ? beyond : direction > 0 ? 0 : matches.length - 1;
    this.tally.value = `${index + 1} of ${matches.length}${this.scope}`;
    this.listing.show(matches[index]);
  }
}
