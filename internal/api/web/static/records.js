// Spend, health and the archive.

import {h, ago, badge, dollars, dot, empty, heading, link, number, segments, words} from './dom.js';
import {get, post, query} from './api.js';
import {ask} from './forms.js';
import {hint} from './glance.js';

// polled is a page that draws the answer of one route, and asks again at most every so often.
function polled(app, signal, path, every, draw) {
  let answer, asked = 0, turn = 0;
  const refresh = async now => {
    if (!now && Date.now() - asked < every) return;
    const mine = ++turn;
    asked = Date.now();
    const got = await get(path(), signal).catch(error => ({error: error.message}));
    if (mine === turn) answer = got;
    app.draw();
  };
  refresh();
  return {refresh, draw: () => answer && draw(answer, () => refresh(true))};
}

const table = (head, rows) => h('.panel.scroll', {tabindex: 0}, h('table', h('thead', h('tr', head.map(name => h('th', name)))), h('tbody', rows.map(row => h('tr', row.map(cell => h('td', cell)))))));
const figure = (label, value, note) => h('.panel.padded.figure', h('span.muted', label), h('strong', value), note);
const cost = usage => (usage.measured ?? 0) + (usage.estimated ?? 0);

export const spend = (app, signal) => polled(app, signal, () => '/spend', 1000, (s, refresh) => {
  if (s.error) return empty(s.error);
  const input = (label, name) => h('label.field', h('span', label), h('input', {name, type: 'number', min: 0.01, step: 'any', required: true, value: s.caps[name]}));
  const setCaps = () => ask('Caps', null, h('.fields', input('Dollars a day', 'day'), input('Dollars a ticket', 'ticket')), 'Set them',
    caps => post('/spend', {day: Number(caps.day), ticket: Number(caps.ticket)}, 'PATCH').then(refresh));
  const days = Array.from({length: 30}, (_, i) => new Date(Date.parse(app.fleet.summary.now) - (29 - i) * 864e5).toISOString().slice(0, 10));
  const spent = day => cost(s.days.find(d => d.day === day) ?? {}), most = Math.max(0.01, ...days.map(spent));
  return [
    heading('Spend', 0, app.fleet.summary.operates && h('button', {onclick: setCaps}, 'Set the caps')),
    h('.figures',
      figure('Today, by UTC', `${dollars(cost(s.today))} of $${s.caps.day}`, h('.meter', h('span', {css: {width: `${Math.min(100, 100 * cost(s.today) / s.caps.day)}%`}}))),
      figure('The last 30 days', dollars(s.days.reduce((sum, d) => sum + cost(d), 0)), h('span.muted', `${number(s.today.unknown)} of ${s.caps.day_runs} runs of unknown cost today`)),
      figure('A ticket may take', `$${s.caps.ticket}`, h('span.muted', `and ${s.caps.ticket_runs} agent runs`))),
    s.parked.length > 0 && h('ul.panel.notices', s.parked.map(p => h('li', h('span.text', `The account ${p.account} is parked until ${new Date(p.until).toLocaleString()}: ${p.reason}`)))),
    s.days.length === 0 ? empty('No agent has run in the last 30 days.') : [
      h('.panel.padded', h('.bars', {'aria-hidden': 'true'}, days.map(day => h('span', {title: `${day}: ${dollars(spent(day))}`, css: {height: `${100 * spent(day) / most}%`, opacity: spent(day) ? 1 : 0.2}}))),
        h('.axis', h('span', days[0]), h('span', 'today'))),
      table(['Day', 'Runs', 'Measured', 'Estimated', 'Unknown', 'Tokens in', 'Tokens out'],
        s.days.map(d => [d.day, number(d.runs), dollars(d.measured), dollars(d.estimated), number(d.unknown), number(d.input_tokens), number(d.output_tokens)])),
    ],
  ];
});

export function health(app, signal) {
  let results;
  const examine = async () => {
    results = [{check: 'doctor', result: 'unobserved', message: 'Trying this host’s paths…'}];
    app.draw();
    results = await post('/doctor').catch(error => [{check: 'doctor', result: 'fail', message: error.message}]);
    app.draw();
  };
  const order = ['fail', 'warn', 'unobserved', 'pass'], worst = field => (a, b) => order.indexOf(a[field]) - order.indexOf(b[field]);
  const row = (state, name, ...what) => h('li.check', badge(state), h('strong', name), h('.what', what));
  return polled(app, signal, () => '/health', 1500, all => all.error ? empty(all.error) : [
    heading('Health', 0, app.fleet.summary.operates && h('button', {onclick: examine}, 'Run the doctor')),
    h('.figures', figure('Stalled for a person', number(all.stalls.person)), figure('Given up by the fleet', number(all.stalls.machine)), figure('Stalled, reason unknown', number(all.stalls.unknown))),
    results && h('ul.panel', results.filter(r => !all.checks.some(c => c.check === r.check)).toSorted(worst('result')).map(r => row(r.result, r.check, h('span.text', r.message), r.hint && hint(r.hint)))),
    h('ul.panel', all.checks.toSorted(worst('state')).map(c => row(c.state === 'fail' && !c.urgent ? 'warn' : c.state, words(c.check),
      c.notices.length === 0 ? h('span.muted', c.holds) : c.notices.map(n => [
        h('span.text', n.message, n.ticket && [' ', link(n.ticket)]), hint(n.hint), n.repair_mode === 'shadow' && h('span.muted', `The repair “${n.repair}” is in shadow, and was not made.`),
      ])))),
  ]);
}

export function archive(app, signal) {
  const asked = {where: 'archive', search: '', pages: ['']};
  const path = () => `/${asked.where}?${query({search: asked.search, after: asked.pages.at(-1), limit: 50, status: asked.where === 'tickets' && 'done,canceled'})}`;
  return polled(app, signal, path, 10_000, (page, refresh) => {
    const change = to => {
      Object.assign(asked, {pages: ['']}, to);
      refresh();
    };
    return [
      heading('Archive', 0,
        h('input', {type: 'search', 'data-key': 'search', placeholder: 'Search', 'aria-label': 'Search finished tickets', maxlength: 1000, oninput: e => change({search: e.target.value})}),
        segments('Which tickets', {archive: 'Archived', tickets: 'Not yet archived'}, asked.where, where => change({where}))),
      page.error ? empty(page.error) : page.tickets.length === 0 ? empty(asked.search ? 'No ticket matches.' : asked.where === 'archive' ? 'Nothing has been archived yet. Finished tickets come here in time.' : 'No ticket has finished.')
        : h('ul.panel', page.tickets.map(t => h('li.finished', dot(t.status), link(t.key), h('a.text.what', {href: `#/${t.key}`, 'data-stop': true}, t.title),
          t.usage && h('span.muted', dollars(cost(t.usage))), h('span.muted', `${t.status} `, ago(t.updated))))),
      h('.tools', asked.pages.length > 1 && h('button', {onclick: () => change({pages: asked.pages.slice(0, -1)})}, 'Previous'),
        page.next && h('button', {onclick: () => change({pages: [...asked.pages, page.next]})}, 'Next')),
    ];
  });
}
