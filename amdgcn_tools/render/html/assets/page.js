// The theme, the kernel table, and the kernel in view. The other kernels wait in <template> elements.

const table = document.querySelector(".kernels table");
const main = document.querySelector("main");
const dialog = document.querySelector("dialog");
const pictures = JSON.parse(document.getElementById("pictures").textContent);

function setUpTheme() {
  const root = document.documentElement;
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  prefersDark.onchange = () => (root.dataset.theme = prefersDark.matches ? "dark" : "light");
  prefersDark.onchange();
  document.querySelector(".theme").onclick = () => {
    root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark";
  };
}

function sortTable(header) {
  const direction = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentNode.cells) other.ariaSort = null;
  header.ariaSort = direction > 0 ? "ascending" : "descending";
  const cellOf = (row) => row.cells[header.cellIndex];
  const byWords = (a, b) => a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
  const byNumber = (a, b) => a.dataset.value - b.dataset.value;
  const compare = header.classList.contains("words") ? byWords : byNumber;
  // What is not known is neither small nor large, so it stays at the end.
  const isUnknown = (cell) => cell.dataset.value === "";
  const cells = [...table.tBodies[0].rows].map(cellOf);
  cells.sort((a, b) => isUnknown(a) - isUnknown(b) || direction * compare(a, b));
  table.tBodies[0].append(...cells.map((cell) => cell.parentNode));
}

// As an <img>, a picture can run nothing and load nothing.
async function picture(key, description) {
  const packed = Uint8Array.from(atob(pictures[key]), (character) => character.charCodeAt(0));
  const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const svg = await new Response(unpacked, { headers: { "Content-Type": "image/svg+xml" } }).blob();
  return Object.assign(element("img", "picture"), { src: URL.createObjectURL(svg), alt: description });
}

async function showAccess(text, access) {
  const parts = [element("p", "instruction", text), element("p", "", access.words)];
  if (access.picture) parts.push(await picture(access.picture, "The banks that each lane uses"));
  dialog.querySelector("div").replaceChildren(...parts);
  dialog.showModal();
}

function setUpExplorer(explorer) {
  const code = JSON.parse(explorer.querySelector("script").textContent);
  const sourceButtons = [...explorer.querySelectorAll(".sources button")];
  const chooseSource = (source) => {
    sourceButtons.forEach((button, index) => button.classList.toggle("chosen", index === source));
    const [button, list] = [sourceButtons[source], explorer.querySelector(".sources")];
    if (!button) return;
    const offset = button.getBoundingClientRect().top - list.getBoundingClientRect().top;
    if (offset < 0 || offset > list.clientHeight - button.offsetHeight) list.scrollTop += offset - list.clientHeight / 2;
  };
  const graph = new Graph(explorer.querySelector(".graph-pane"), (index) => {
    listing.show(code.blocks.find((block) => block.index === index).start);
  });
  const listing = new Listing(explorer.querySelector(".listing-pane"), code, {
    onChoose: (position, block) => {
      graph.choose(block.index);
      chooseSource(code.source[position]);
    },
    onAccess: showAccess,
  });
  sourceButtons.forEach((button, source) => {
    button.onclick = () => {
      listing.markSource(source);
      listing.step(1);
    };
  });
  for (const link of main.querySelectorAll("[data-position]")) {
    link.onclick = () => {
      explorer.scrollIntoView({ block: "nearest" });
      listing.show(Number(link.dataset.position));
    };
  }
  listing.show(code.opening);
}

function showKernel() {
  const templates = [...document.querySelectorAll("template")];
  const template = templates.find(({ dataset }) => `#${dataset.kernel}` === location.hash) ?? templates[0];
  for (const row of table.tBodies[0].rows) row.ariaCurrent = row.dataset.kernel === template.dataset.kernel;
  main.replaceChildren(template.content.cloneNode(true));
  main.querySelectorAll(".explorer").forEach(setUpExplorer);
  for (const layout of main.querySelectorAll("details[data-picture]")) {
    const load = async () => layout.append(await picture(layout.dataset.picture, layout.textContent));
    layout.addEventListener("toggle", load, { once: true });
  }
}

setUpTheme();
for (const header of table.tHead.rows[0].cells) header.onclick = () => sortTable(header);
for (const row of table.tBodies[0].rows) row.onclick = () => (location.hash = row.dataset.kernel);
dialog.onclick = (event) => event.target === dialog && dialog.close();
addEventListener("hashchange", showKernel);
showKernel();
