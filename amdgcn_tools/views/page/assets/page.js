// The theme, the kernel table, and the kernel in view. The other kernels wait in <template> elements.

const table = document.querySelector(".kernels table");
const headers = [...table.tHead.rows[0].cells];
const rows = [...table.tBodies[0].rows];
const main = document.querySelector("main");
const dialog = document.querySelector("dialog");
const pictures = JSON.parse(document.getElementById("pictures").textContent);
const sortSetting = `sort ${location.pathname}`;
let explorers = []; // the kernel's, and then those of the functions that it calls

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
      table.parentNode.scrollTop = 0;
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

function follow(link) {
  explorers[link.function ?? 0](link);
}

// The dialog has an entry in the browser's history, so that Back closes it and stays on the page.
function showDetails(text, { words, picture, links = [] }) {
  const body = dialog.querySelector("div");
  body.replaceChildren(element("p", "instruction", text), ...words.map((each) => element("p", "", each)));
  for (const link of links) {
    const button = element("button", "link", link.words);
    button.onclick = () => {
      // Going back restores the scroll position, so the link is followed after that.
      addEventListener("popstate", () => setTimeout(follow, 0, link), { once: true });
      dialog.close();
    };
    body.append(element("p", "", button));
  }
  if (picture) addPicture(body, picture, words[0]);
  if (history.state !== "dialog") history.pushState("dialog", "");
  dialog.showModal();
}

function setUpDialog() {
  dialog.onclick = ({ clientX, clientY, target }) => {
    const { left, right, top, bottom } = dialog.getBoundingClientRect();
    if (target === dialog && (clientX < left || clientX > right || clientY < top || clientY > bottom)) dialog.close();
  };
  dialog.onclose = () => history.state === "dialog" && !dialog.open && history.back();
  addEventListener("popstate", () => dialog.close());
}

// A link has one of the kernel's names, and the start of its build's hash. The name alone may settle it.
function linkedRow() {
  if (!location.hash) return [rows.find((row) => row.querySelector(".faulty")) ?? rows[0], ""];
  const wanted = new URLSearchParams(location.hash.slice(1).replace(/&(?!kernel=|build=)/g, "%26")); // as in `T const&`
  const [name, build] = [wanted.get("kernel") ?? location.hash, wanted.get("build")];
  const bare = (text) => text.replace(/[\s+]/g, "");
  const named = (kind) => rows.filter(({ dataset }) => JSON.parse(dataset.names)[kind].some((each) => bare(each) === bare(name)));
  const namesakes = ["own", "shared"].map(named).find((each) => each.length) ?? [];
  const builds = namesakes.filter(({ dataset }) => build && dataset.build.startsWith(build));
  const exact = builds.find(({ dataset }) => dataset.build === build) ?? builds[0];
  if (exact) return [exact, ""];
  if (namesakes.length === 1) return [namesakes[0], build ? "The link is to another build of this kernel." : ""];
  const what = build ? `The link fits none of the builds of ${name}` : `${namesakes.length} kernels are named ${name}`;
  return [null, `${namesakes.length ? what : `This report has no kernel ${name}`}. Choose one in the table.`];
}

function showKernel() {
  const [row, notice] = linkedRow();
  dialog.close();
  document.querySelector(".notice").textContent = notice;
  for (const other of rows) other.setAttribute("aria-current", other === row);
  revealCurrentRow();
  if (!row) return main.replaceChildren();
  main.replaceChildren(document.querySelectorAll("template")[rows.indexOf(row)].content.cloneNode(true));
  explorers = [...main.querySelectorAll(".explorer")].map((each) => setUpExplorer(each, showDetails));
  for (const link of main.querySelectorAll("[data-position], [data-search]")) link.onclick = () => follow(link.dataset);
  for (const fold of main.querySelectorAll("details[data-picture]")) {
    fold.addEventListener("toggle", () => addPicture(fold, fold.dataset.picture, fold.textContent), { once: true });
  }
}

setUpTheme();
setUpTable();
setUpDialog();
addEventListener("hashchange", showKernel);
showKernel();
