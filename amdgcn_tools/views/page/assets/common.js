// What the page's parts share. Text from the report is only ever set as text.

function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function clamp(value, least, most) {
  return Math.min(Math.max(value, least), most);
}

function isSelectAll({ key, ctrlKey, metaKey }) {
  return (ctrlKey || metaKey) && key.toLowerCase() === "a";
}

// Calls `onMove` with the distance from `start`, until the pointer is released.
function followPointer(node, start, onMove) {
  node.setPointerCapture(start.pointerId);
  node.onpointermove = (event) => onMove(event.clientX - start.clientX, event.clientY - start.clientY);
  node.onlostpointercapture = () => (node.onpointermove = null);
}

// Scrolls `box`, and not the page, until `node` is in view.
function reveal(node, box) {
  const offset = node.getBoundingClientRect().top - box.getBoundingClientRect().top;
  const isHidden = offset < node.offsetHeight || offset > box.clientHeight - node.offsetHeight;
  if (isHidden) box.scrollTop += offset - box.clientHeight / 2;
}

// Reads a setting, after writing `value` if one is given. A sandboxed frame has no storage, and forgets.
function setting(storage, name, value) {
  try {
    if (value !== undefined) window[storage].setItem(`amdgcn ${name}`, JSON.stringify(value));
    return JSON.parse(window[storage].getItem(`amdgcn ${name}`));
  } catch {
    return null;
  }
}
