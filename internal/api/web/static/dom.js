// Building and patching the page. Whatever is not a node becomes a text node, so nothing that users wrote is ever markup.

const shapes = new Set(['svg', 'line', 'circle']);

// h makes an element from "tag.class.class". A prop is an attribute, a handler, or under css some style properties.
export function h(name, ...children) {
  const [tag, ...classes] = name.split('.');
  const el = shapes.has(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag || 'div');
  const props = children[0]?.constructor === Object ? children.shift() : {};
  const all = [...classes, props.class].filter(Boolean).join(' ');
  if (all) el.setAttribute('class', all);
  for (const [key, value] of Object.entries(props)) {
    if (key === 'class' || value === false || value === undefined) continue;
    if (key === 'css') Object.entries(value).forEach(([property, v]) => el.style.setProperty(property, v));
    else if (key.startsWith('on')) el[key] = value;
    else el.setAttribute(key, value === true ? '' : value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) el.append(child);
  return el;
}

// kept stands for what is drawn already, unless one of the things that it is drawn from has changed.
export function kept(key, from, draw) {
  const el = h('section', {'data-key': key});
  el.lazy = {from, draw};
  return el;
}

// patch makes a parent's children match some new ones, and leaves the focus, the scroll and what is being typed where they are.
export function patch(parent, children) {
  const keyOf = node => node.dataset?.key, old = [...parent.childNodes];
  const keyed = new Map(old.filter(keyOf).map(node => [keyOf(node), node])), rest = old.filter(node => !keyOf(node));
  const next = children.flat().filter(Boolean).map(node => {
    const match = keyOf(node) ? keyed.get(keyOf(node)) : rest.shift();
    return morph(match?.nodeName === node.nodeName ? match : node, node);
  });
  const staying = new Set(next);
  old.forEach(node => staying.has(node) || node.remove());
  let at = parent.firstChild;
  for (const node of next) {
    if (node === at) at = at.nextSibling;
    else parent.insertBefore(node, at);
  }
}

function morph(old, fresh) {
  if (fresh.lazy) {
    const {from, draw} = fresh.lazy;
    if (!old.drawn?.every((thing, i) => thing === from[i])) patch(old, [draw()]);
    old.drawn = from;
  } else if (old === fresh) {
    return old;
  } else if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else {
    for (const {name} of [...old.attributes]) if (!fresh.hasAttribute(name) && name !== 'open') old.removeAttribute(name);
    for (const {name, value} of fresh.attributes) {
      if (name === 'style') old.style.cssText = fresh.style.cssText;
      else if (old.getAttribute(name) !== value && name !== 'open') old.setAttribute(name, value);
    }
    for (const handler of ['onclick', 'oninput', 'onchange', 'onsubmit']) if (old[handler] !== fresh[handler]) old[handler] = fresh[handler];
    patch(old, [...fresh.childNodes]);
  }
  return old;
}

// The daemon's clock is the one that its times are by.
export const clock = {ahead: 0, now: () => Date.now() + clock.ahead};

export function span(ms) {
  const s = Math.max(0, Math.round(ms / 1000));
  return s < 60 ? `${s}s` : s < 3600 ? `${Math.floor(s / 60)}m` : s < 172800 ? `${Math.floor(s / 3600)}h` : `${Math.floor(s / 86400)}d`;
}

export const ago = time => h('time', {datetime: time, title: new Date(time).toLocaleString()}, `${span(clock.now() - Date.parse(time))} ago`);
export const dollars = n => `$${(n ?? 0).toFixed(2)}`;
export const number = n => (n ?? 0).toLocaleString('en-US');
export const words = word => ({todo: 'To do', not_applicable: 'N/A'})[word] ?? word[0].toUpperCase() + word.slice(1).replaceAll('_', ' ');
export const link = key => h('a.key', {href: `#/${key}`}, key);
export const badge = (state, text = words(state)) => h('span.badge', {'data-state': state}, text);
export const dot = state => h('span.dot', {'data-state': state, 'aria-hidden': 'true'});
export const empty = text => h('p.empty', text);
export const heading = (title, count, ...tools) => h('.heading', h('h2', title, count ? h('span.count', number(count)) : null), h('.tools', tools));
export const segments = (label, choices, chosen, choose) => h('.segments', {role: 'group', 'aria-label': label},
  Object.entries(choices).map(([value, text]) => h('button', {'aria-pressed': String(value === chosen), onclick: () => choose(value)}, text)));

let fading;

export function toast(text) {
  const el = document.getElementById('toast');
  el.textContent = text;
  clearTimeout(fading);
  fading = setTimeout(() => el.replaceChildren(), 5000);
}
