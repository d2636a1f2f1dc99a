// Changes a page in place to match a fresh one, so that focus, scrolling and open menus stay.

// These are set by the person or by a script, and not by the page that is fetched.
const KEPT = ["open", "aria-busy", "data-seconds", "width", "height"];

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !KEPT.includes(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && name !== "open") old.setAttribute(name, value);
  }
  // The address holds all that was typed, and `fresh` is the page of that address.
  if (old.matches("input:not([type=file], [type=range]:active)")) {
    if (old.value !== fresh.value) old.value = fresh.value;
    old.checked = fresh.checked;
  }
  if (!fresh.dataset?.part) morphChildren(old, fresh);
}

// A node is known by its tag, its id, and how many like it come before. (An input called "id" hides `form.id`.)
function childrenByKey(parent) {
  const counts = {};
  return new Map([...parent.childNodes].map((node) => {
    const name = `${node.nodeName}#${node.getAttribute?.("id")}#`;
    counts[name] = (counts[name] ?? 0) + 1;
    return [name + counts[name], node];
  }));
}

export function morphChildren(old, fresh) {
  const [present, wanted] = [childrenByKey(old), childrenByKey(fresh)];
  for (const [key, node] of present) if (!wanted.has(key)) node.remove();
  let place = old.firstChild;
  for (const [key, child] of wanted) {
    const node = present.get(key) ?? child;
    // A node that is moved loses its state, so whatever has less to lose makes way, and is put back later.
    const hasFocus = node.contains(document.activeElement);
    while (node.parentNode === old && place !== node && (hasFocus || place.nodeType === Node.TEXT_NODE)) {
      place = place.nextSibling;
      place.previousSibling.remove();
    }
    if (node === place) place = place.nextSibling;
    else old.insertBefore(node, place);
    if (node !== child) morph(node, child);
  }
}
