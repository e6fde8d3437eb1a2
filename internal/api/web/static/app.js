// The page's state, its routes and its keys.

import {h, kept, patch, clock, span} from './dom.js';
import {follow, query, signIn, signOut, signedIn} from './api.js';
import {fileTicket} from './forms.js';
import {needs, notices, sentence} from './glance.js';
import {board} from './board.js';
import {hosts, timeline} from './fleet.js';
import {ticket} from './ticket.js';
import * as records from './records.js';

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

let shownAt = 0; // a hidden tab does not listen all the time, which is no fault of its host's
const silent = () => Date.now() - Math.max(app.heard, failure ? 0 : document.hidden ? Date.now() : shownAt) > stale;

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
  const {summary} = app.fleet;
  const theme = () => {
    const dark = (localStorage.theme ?? (matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light')) === 'dark';
    document.documentElement.dataset.theme = localStorage.theme = dark ? 'light' : 'dark';
  };
  return [
    h('a.brand', {href: '#/'}, h('img', {src: '/static/icon.svg', alt: '', width: 20, height: 20}), 'Muster'),
    h('nav', {'aria-label': 'Views'}, summary && Object.entries(tabs).map(([path, name]) => h('a', {href: `#/${path}`, 'aria-current': path === route && 'page'}, name))),
    h('.tools',
      summary && h('span.who', {title: `Signed in as ${summary.actor}`}, h('span.dot', {'data-state': silent() || summary.level === 'stale' ? 'stale' : 'live'}), summary.host, summary.read_only && ' · read-only'),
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
  const silence = silent() && span(Date.now() - app.heard), second = Math.floor(Date.now() / 1000);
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
    ['', 'fleet'].includes(route) && notices(app),
    shown ? shown.map(part => parts[part]()) : page && h('section', {'data-key': route}, page.draw()),
    h('p.keys.muted', {'data-key': 'keys'}, `Keys: j and k choose, Enter acts, / searches, ${f.summary.read_only ? '' : 'n files a ticket, '}1 to 6 change the view`),
  ].flat();
}

function draw() {
  const {summary} = app.fleet; // a hidden tab gets no frames, and shows its title
  document.title = `${silent() && summary ? 'Stale · ' : summary?.needs ? `(${summary.needs}) ` : ''}${tabs[route] ?? route} · Muster`;
  drawing ??= requestAnimationFrame(() => {
    drawing = null;
    const chosen = document.activeElement.matches('a[data-stop]') && document.activeElement;
    patch(document.getElementById('bar'), bar());
    patch(document.getElementById('view'), view());
    if (chosen && !chosen.isConnected) stops().find(stop => stop.href === chosen.href)?.focus({preventScroll: true}); // its card has changed columns
    document.body.classList.toggle('stale', Boolean(app.fleet.summary) && (silent() || app.fleet.summary.level === 'stale'));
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
    page = (key ? ticket : records[route])(app, signal, key);
    document.getElementById('view').focus({preventScroll: true});
  }
}

const stops = () => [...document.querySelectorAll('[data-stop]')];

function press(event) {
  if (event.target.type === 'search' && ['Enter', 'Escape'].includes(event.key)) event.target.blur();
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest('input, textarea, select, dialog') || !app.fleet.summary) return;
  const step = by => {
    const all = stops(), at = all.indexOf(document.activeElement);
    all.at(at < 0 ? Math.min(by, 0) : (at + by) % all.length)?.focus();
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
document.addEventListener('visibilitychange', () => { shownAt = Date.now(); });
setInterval(draw, 1000);
navigate();
