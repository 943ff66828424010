// The theme, the kernel table, and the kernel in view. The other kernels wait in <template> elements.

const table = document.querySelector(".kernels table");
const headers = [...table.tHead.rows[0].cells];
const rows = [...table.tBodies[0].rows];
const main = document.querySelector("main");
const dialog = document.querySelector("dialog");
const pictures = JSON.parse(document.getElementById("pictures").textContent);
const sortSetting = `sort ${location.pathname}`;

function setUpTheme() {
  const root = document.documentElement;
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  prefersDark.onchange = () => {
    root.dataset.theme = setting("localStorage", "theme") ?? (prefersDark.matches ? "dark" : "light");
  };
  prefersDark.onchange();
  document.querySelector(".theme").onclick = () => {
    root.dataset.theme = root.dataset.theme === "dark" ? "light" : "dark";
    // Going back to the system's theme is following the system again.
    const follows = (root.dataset.theme === "dark") === prefersDark.matches;
    setting("localStorage", "theme", follows ? null : root.dataset.theme);
  };
}

function revealCurrentRow() {
  const row = rows.find((each) => each.getAttribute("aria-current") === "true");
  if (row) reveal(row, table.parentNode);
}

function sortTable(header, direction) {
  for (const other of headers) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
  const byWords = (a, b) => a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
  const byNumber = (a, b) => a.dataset.value - b.dataset.value;
  const compare = header.classList.contains("words") ? byWords : byNumber;
  // What is not known is neither small nor large, so it stays at the end.
  const isUnknown = (cell) => cell.dataset.value === "";
  const cells = rows.map((row) => row.cells[header.cellIndex]);
  cells.sort((a, b) => isUnknown(a) - isUnknown(b) || direction * compare(a, b));
  for (const cell of cells) table.tBodies[0].append(cell.parentNode);
  setting("sessionStorage", sortSetting, [header.textContent, direction]);
}

function setUpTable() {
  for (const header of headers) {
    header.onclick = () => {
      sortTable(header, header.getAttribute("aria-sort") === "ascending" ? -1 : 1);
      revealCurrentRow();
    };
  }
  for (const row of rows) row.onclick = () => (location.hash = row.querySelector("a").hash);
  const [name, direction] = setting("sessionStorage", sortSetting) ?? [];
  const sorted = headers.find((header) => header.textContent === name);
  if (sorted) sortTable(sorted, direction);
}

// As an <img>, a picture can run nothing and load nothing.
async function addPicture(parent, key, description) {
  const image = parent.appendChild(Object.assign(element("img", "picture"), { alt: description }));
  const packed = Uint8Array.from(atob(pictures[key]), (character) => character.charCodeAt(0));
  const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const svg = await new Response(unpacked, { headers: { "Content-Type": "image/svg+xml" } }).blob();
  image.src = URL.createObjectURL(svg);
}

function showDetails(text, { words, picture }) {
  const body = dialog.querySelector("div");
  body.replaceChildren(element("p", "instruction", text), ...words.map((each) => element("p", "", each)));
  if (picture) addPicture(body, picture, words[0]);
  dialog.showModal();
}

// A link has the kernel's name and a hash of its build. After a rebuild, the name alone may still settle it.
function linkedRow() {
  if (!location.hash) return [rows[0], ""];
  const wanted = new URLSearchParams(location.hash.slice(1));
  const [name, build] = [wanted.get("kernel"), wanted.get("build")];
  const namesakes = rows.filter(({ dataset }) => dataset.name === name);
  const exact = namesakes.find(({ dataset }) => dataset.build === build);
  if (exact || namesakes.length === 1) {
    return exact || !build ? [exact ?? namesakes[0], ""] : [namesakes[0], "The link is to another build of this kernel."];
  }
  const what = namesakes.length ? `The link fits none of the builds of ${name}` : `This report has no kernel ${name ?? location.hash}`;
  return [null, `${what}. Choose one in the table.`];
}

function showKernel() {
  const [row, notice] = linkedRow();
  dialog.close();
  document.querySelector(".notice").textContent = notice;
  for (const other of rows) other.setAttribute("aria-current", other === row);
  revealCurrentRow();
  if (!row) return main.replaceChildren();
  main.replaceChildren(document.querySelectorAll("template")[rows.indexOf(row)].content.cloneNode(true));
  const explorer = main.querySelector(".explorer");
  const show = explorer && setUpExplorer(explorer, showDetails);
  for (const link of main.querySelectorAll("[data-position]")) {
    link.onclick = () => show(Number(link.dataset.position), link.dataset.column);
  }
  for (const fold of main.querySelectorAll("details[data-picture]")) {
    fold.addEventListener("toggle", () => addPicture(fold, fold.dataset.picture, fold.textContent), { once: true });
  }
}

setUpTheme();
setUpTable();
dialog.onclick = ({ clientX, clientY, target }) => {
  const { left, right, top, bottom } = dialog.getBoundingClientRect();
  if (target === dialog && (clientX < left || clientX > right || clientY < top || clientY > bottom)) dialog.close();
};
addEventListener("hashchange", showKernel);
showKernel();
