// What the page is built from. Everything from the server is set as text, never as markup.
const byId = (id) => document.getElementById(id);
const words = (name) => name.toLowerCase().replaceAll(/[_-]/g, ' ');
const count = (number) => Math.round(number).toLocaleString('en');
const exact = (number) => number.toLocaleString('en', { maximumFractionDigits: 6 });
const clock = (time) => new Date(time).toLocaleTimeString('en-GB');
const dated = (time) => new Date(time).toLocaleString('en-GB', { dateStyle: 'medium', timeStyle: 'medium' });
const span = (seconds) => (seconds < 120 ? `${count(seconds)} s` : seconds < 7200 ? `${count(seconds / 60)} min` : `${count(seconds / 3600)} h`);

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

/** Each cell knows its column's name, since a phone shows the cells one below the other. */
function table(heads, rows) {
  const cell = (content, i) => {
    const node = element('td', {}, content);
    node.dataset.column = heads[i];
    return node;
  };
  return element('table', {},
    element('tr', { className: 'heads' }, ...heads.map((head) => element('th', {}, head))),
    ...rows.map((cells) => element('tr', {}, ...cells.map(cell))));
}

/** Changes the nodes that are there, so that focus, open details and selected text outlive a refresh. */
function patch(parent, children) {
  const wanted = children.filter(Boolean);
  wanted.forEach((child, i) => {
    const old = parent.childNodes[i];
    if (old?.nodeName !== child.nodeName || old.id !== child.id) {
      const moved = child.id ? byId(child.id) : null;
      const focused = document.activeElement;
      parent.insertBefore(moved || child, old ?? null);
      if (moved?.contains(focused)) focused.focus({ preventScroll: true });
      if (moved) update(moved, child);
    } else {
      update(old, child);
    }
  });
  [...parent.childNodes].slice(wanted.length).forEach((extra) => extra.remove());
}

function update(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  [...old.attributes].filter(({ name }) => name !== 'open' && !fresh.hasAttribute(name)).forEach(({ name }) => old.removeAttribute(name));
  [...fresh.attributes].forEach(({ name, value }) => old.setAttribute(name, value));
  old.onclick = fresh.onclick;
  patch(old, [...fresh.childNodes]);
}

function say(id, text) {
  byId(id).hidden = !text;
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/** Sorts items as they were first seen, so that none changes its place. */
function inOrderSeen(nameOf) {
  let seen = [];
  return (items) => {
    const byName = new Map(items.map((item) => [nameOf(item), item]));
    seen = [...new Set([...seen, ...byName.keys()])].filter((name) => byName.has(name));
    return seen.map((name) => byName.get(name));
  };
}

let pointed = null;
const heldOpen = new Set();
document.addEventListener('pointerover', ({ target }) => { pointed = target; });
document.documentElement.addEventListener('pointerleave', () => { pointed = null; });

/** Makes a change so that what is under the pointer stays there, however much the page grows or shrinks above it. */
function calmly(change) {
  const anchor = pointed?.closest('section') ? pointed : null;
  const top = anchor?.getBoundingClientRect().top;
  if (!anchor) heldOpen.forEach((block) => block.style.removeProperty('min-height'));
  change();
  const shift = anchor?.isConnected ? anchor.getBoundingClientRect().top - top : 0;
  if (shift < -scrollY) {
    // There is nothing to scroll back to, so the header keeps the room.
    const header = document.querySelector('header');
    header.style.minHeight = `${header.getBoundingClientRect().height - shift}px`;
    heldOpen.add(header);
  } else {
    scrollBy(0, shift);
  }
}
