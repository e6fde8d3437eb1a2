// The board: a column for each status, with search and filters.

import {h, dollars, dot, empty, heading, number, words} from './dom.js';

const always = ['todo', 'in_progress', 'in_review', 'done'];

export function board(app, whole) {
  const {filter, fleet} = app, narrowed = ['search', 'priority', 'role', 'project', 'host'].some(name => filter[name]);
  const pick = (name, label, values) => (values.length > 1 || filter[name]) && h('select', {'aria-label': label, 'data-key': name, onchange: e => app.narrow({[name]: e.target.value})},
    h('option', {value: ''}, label), values.map(value => h('option', {value, selected: value === filter[name]}, value)));
  const open = fleet.board.filter(c => !['done', 'canceled'].includes(c.status)).reduce((sum, c) => sum + c.count, 0);
  return [
    heading('Board', open,
      h('input', {type: 'search', 'data-key': 'search', placeholder: 'Search', 'aria-label': 'Search tickets', 'aria-keyshortcuts': '/', maxlength: 1000, value: filter.search, oninput: e => app.narrow({search: e.target.value})}),
      pick('priority', 'Priority', ['urgent', 'high', 'medium', 'low']), pick('role', 'Kind', ['task', 'epic', 'review', 'director']),
      pick('project', 'Project', fleet.summary.projects), pick('host', 'Host', fleet.fleet.filter(p => p.class === 'worker').map(p => p.name))),
    fleet.board.some(c => c.count)
      ? h('.columns', {class: whole && 'whole'}, fleet.board.filter(c => c.count || always.includes(c.status)).map(c => column(app, c, whole)))
      : empty(narrowed ? 'No open or recent ticket matches. Older ones are under Archive.' : fleet.summary.read_only ? 'No tickets yet.' : 'No tickets yet. New ticket files the first.'),
  ];
}

function column(app, c, whole) {
  const more = c.count - c.cards.length, finished = ['done', 'canceled'].includes(c.status);
  return h('.column', {'data-key': c.status, class: !c.count && 'vacant'},
    h('h3', dot(c.status), words(c.status), finished ? h('span.count', 'lately') : h('span.count', number(c.count))),
    h('.cards', c.cards.map(card)),
    more > 0 && (whole && c.cards.length < 1000
      ? h('button.quiet.more', {onclick: () => app.narrow({cards: Math.min(1000, c.cards.length + 100)})}, `${number(more)} more`)
      : h('a.more', {href: '#/board'}, `${number(more)} more`)));
}

function card(c) {
  const facts = [c.host, c.agent?.replace(/^(person|agent):/, ''), c.phase, c.round > 1 && `round ${c.round}`, c.cost && dollars(c.cost)].filter(Boolean);
  return h('a.card', {href: `#/${c.key}`, 'data-key': c.key, 'data-stop': true},
    h('.line', h('span.key', c.key), c.role !== 'task' && h('span.muted', c.role), c.project && h('span.muted', c.project), c.priority !== 'medium' && h('span.priority', {'data-state': c.priority}, c.priority)),
    h('.title', c.title),
    c.waiting && h('.waiting', {class: c.stalled && 'stalled', title: c.waiting}, c.waiting),
    facts.length > 0 && h('.chips', facts.map(fact => h('span.chip', fact))));
}
