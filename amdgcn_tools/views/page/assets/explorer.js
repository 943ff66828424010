// The graph, the listing and the source of one kernel, which follow each other.

const MIN_PANE_PIXELS = 60;
const KEY_STEP_PIXELS = 40;

// A splitter sets the width of the side pane that it names, and the listing takes the rest.
function setUpSplitter(splitter) {
  const name = splitter.dataset.pane;
  const explorer = splitter.parentNode;
  const pane = explorer.querySelector(`.${name}`);
  const growth = pane === splitter.previousElementSibling ? 1 : -1;
  const resize = (width) => {
    pane.style.setProperty("--width", `${clamp(width, MIN_PANE_PIXELS, explorer.clientWidth * 0.45)}px`);
    setting("localStorage", name, width);
  };
  if (setting("localStorage", name)) resize(setting("localStorage", name));
  splitter.onpointerdown = (start) => {
    const width = pane.offsetWidth;
    start.preventDefault();
    followPointer(splitter, start, (across) => resize(width + growth * across));
  };
  splitter.onkeydown = ({ key }) => {
    const direction = { ArrowRight: 1, ArrowLeft: -1 }[key];
    if (direction) resize(pane.offsetWidth + growth * direction * KEY_STEP_PIXELS);
  };
}

// Like the listing, it is one stop for the Tab key. Returns a function that highlights a line.
function setUpSources(list, onSource) {
  const lines = [...list.querySelectorAll(".cited")];
  let chosen = null;
  lines.forEach((line, source) => (line.onclick = () => onSource(source)));
  const isInView = (line) => {
    const [own, frame] = [line.getBoundingClientRect(), list.getBoundingClientRect()];
    return own.bottom > frame.top && own.top < frame.bottom;
  };
  list.onkeydown = (event) => {
    const direction = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
    if (isSelectAll(event)) {
      getSelection().selectAllChildren(list);
    } else if (direction !== undefined && lines.length) {
      // Once the chosen line is scrolled away, the arrows go on from what is in view.
      const goesOn = lines[chosen] && (!direction || isInView(lines[chosen]));
      const nearest = direction < 0 ? lines.findLastIndex(isInView) : lines.findIndex(isInView);
      onSource(clamp(goesOn ? chosen + direction : nearest, 0, lines.length - 1));
    } else return;
    event.preventDefault();
  };
  return (source) => {
    lines[chosen]?.classList.remove("chosen");
    chosen = source;
    lines[chosen]?.classList.add("chosen");
    if (lines[chosen]) reveal(lines[chosen], list);
  };
}

// Returns a function that goes where a link points: to the matches of `search`, or else to the instruction at
// `position`, with the details of its cell in `column` if that is given.
function setUpExplorer(explorer, onDetails) {
  const code = JSON.parse(explorer.querySelector("script").textContent);
  explorer.querySelectorAll(".splitter").forEach(setUpSplitter);
  const chooseSource = setUpSources(explorer.querySelector(".sources"), (source) => search.findSource(source));
  const graph = new Graph(explorer.querySelector(".graph-pane"), (index) => {
    listing.show(code.blocks.find((block) => block.index === index).start);
  });
  const listing = new Listing(explorer.querySelector(".listing-pane"), code, {
    onChoose: (position, block) => {
      graph.choose(block.index);
      chooseSource(code.source[position]);
    },
    onDetails,
  });
  const search = new Search(explorer.querySelector(".listing-pane"), listing);
  listing.show(code.opening);
  return (link) => {
    explorer.scrollIntoView({ block: "nearest" });
    listing.view.focus({ preventScroll: true });
    if (link.search) return search.find(link.search);
    listing.show(Number(link.position));
    if (link.column) explorer.querySelector(`.row.chosen .of-${link.column}`).click();
  };
}
