// The page's state, its routes and its keys.

import {h, kept, patch, clock, span} from './dom.js';
import {follow, query, signIn, signOut, signedIn} from './api.js';
import {fileTicket} from './forms.js';
import {needs, notices, sentence} from './glance.js';
import {board} from './board.js';
import {hosts, timeline} from './fleet.js';

const tabs = {'': 'Overview', board: 'Board', fleet: 'Fleet', spend: 'Spend', health: 'Health', archive: 'Archive'};
const stale = 5000; // the daemon speaks every 2 s

// app is what every view is given.
const app = {
  fleet: {}, // the overview
  filter: {window: '2h'},
  heard: 0,
  draw,
  narrow(change) {
    Object.assign(app.filter, change);
    watch();
  },
};

let route, page, watching, leaving, failure, drawing;

function watch() {
  watching?.abort();
  watching = new AbortController();
  follow(() => `/overview?${query({follow: true, cards: route === 'board' ? 50 : 6, ...app.filter})}`, watching.signal, lines => {
    Object.assign(app.fleet, ...lines);
    [app.heard, clock.ahead, failure] = [Date.now(), Date.parse(app.fleet.summary.now) - Date.now(), null];
    page?.refresh?.();
    draw();
  }, error => {
    failure = error;
    draw();
  });
}

function bar() {
  const {summary} = app.fleet, silent = summary && Date.now() - app.heard > stale;
  const theme = () => {
    const dark = (localStorage.theme ?? (matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light')) === 'dark';
    document.documentElement.dataset.theme = localStorage.theme = dark ? 'light' : 'dark';
  };
  return [
    h('a.brand', {href: '#/'}, h('img', {src: '/static/icon.svg', alt: '', width: 20, height: 20}), 'Muster'),
    h('nav', {'aria-label': 'Views'}, summary && Object.entries(tabs).map(([path, name]) => h('a', {href: `#/${path}`, 'aria-current': path === route && 'page'}, name))),
    h('.tools',
      summary && h('span.who', {title: `Signed in as ${summary.actor}`}, h('span.dot', {'data-state': silent ? 'stale' : 'live'}), summary.host, summary.read_only && ' · read-only'),
      h('button.quiet', {onclick: theme, 'aria-label': 'Switch between light and dark', title: 'Light or dark'}, '◐'),
      summary && h('button.quiet', {onclick: signOut}, 'Sign out'),
      summary && !summary.read_only && h('button.primary', {onclick: () => fileTicket(app), 'aria-keyshortcuts': 'n'}, 'New ticket')),
  ];
}

function view() {
  const f = app.fleet;
  if (!signedIn() || failure?.status === 401) {
    return [h('.gate', h('h1', 'Sign in from a terminal'), h('p', failure?.message ?? 'On a host of the fleet, this opens the page as you:'), h('code', 'muster open'))];
  } else if (!f.summary) {
    return [failure && h('.gate', h('h1', 'This host does not answer'), h('p', failure.message))];
  }
  const silence = Date.now() - app.heard > stale && span(Date.now() - app.heard), second = Math.floor(Date.now() / 1000);
  const parts = {
    needs: () => kept('needs', [f.needs, f.summary.needs, second], () => needs(app)),
    board: () => kept('board', [f.board, f.fleet.length, route, String(f.summary.projects)], () => board(app, route === 'board')),
    hosts: () => kept('hosts', [f.fleet], () => hosts(app)),
    timeline: () => kept('timeline', [f.timeline, Math.floor(second / 2)], () => timeline(app)),
  };
  const shown = {'': ['needs', 'board', 'hosts', 'timeline'], board: ['board'], fleet: ['timeline', 'hosts']}[route];
  return [
    sentence(app, silence, route !== ''),
    failure?.status === 400 && h('p.error', failure.message),
    route === '' && notices(app),
    shown ? shown.map(part => parts[part]()) : page && h('section', {'data-key': route}, page.draw()),
  ].flat();
}

function draw() {
  drawing ??= requestAnimationFrame(() => {
    drawing = null;
    const {summary} = app.fleet;
    patch(document.getElementById('bar'), bar());
    patch(document.getElementById('view'), view());
    document.body.classList.toggle('stale', Boolean(summary) && (Date.now() - app.heard > stale || summary.level === 'stale'));
    document.title = `${summary?.needs ? `(${summary.needs}) ` : ''}${tabs[route] ?? route} · Muster`;
  });
}

async function navigate() {
  const code = location.hash.match(/^#code=(\w+)$/)?.[1];
  if (code) {
    history.replaceState(null, '', '#/');
    failure = await signIn(code).then(() => null, error => signedIn() ? null : error);
  }
  const path = location.hash.slice(2), key = /^t-\d+$/i.test(path) && path.toUpperCase();
  leaving?.abort();
  const {signal} = leaving = new AbortController();
  [route, page] = [key || (Object.hasOwn(tabs, path) ? path : ''), null];
  delete app.filter.cards;
  if (signedIn()) watch();
  draw();
  scrollTo(0, 0);
  if (signedIn() && !['', 'board', 'fleet'].includes(route)) {
    const open = key ? (await import('./ticket.js')).ticket : (await import('./records.js'))[route];
    if (!signal.aborted) page = open(app, signal, key);
    document.getElementById('view').focus({preventScroll: true});
  }
}

function press(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest('input, textarea, select, dialog') || !app.fleet.summary) return;
  const step = by => {
    const stops = [...document.querySelectorAll('[data-stop]')];
    stops.at((stops.indexOf(document.activeElement) + by) % stops.length)?.focus();
  };
  const tab = Object.keys(tabs)[event.key - 1];
  const act = {
    n: () => app.fleet.summary.read_only || fileTicket(app),
    '/': () => document.querySelector('input[type=search]')?.focus(),
    j: () => step(1),
    k: () => step(-1),
  }[event.key] ?? (tab !== undefined && (() => { location.hash = `#/${tab}`; }));
  if (act) {
    event.preventDefault();
    act();
  }
}

if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
addEventListener('hashchange', navigate);
addEventListener('keydown', press);
setInterval(draw, 1000);
navigate();
