// The fleet: what each host runs and owns, and a timeline with a lane for each.

import {h, badge, clock, heading, link, number, segments, span} from './dom.js';
import {act} from './forms.js';

export function hosts(app) {
  const posts = app.fleet.fleet, most = Math.max(1, ...posts.map(p => p.owns));
  return [heading('Fleet', posts.length), h('.hosts', posts.map(p => host(app, p, most)))];
}

function host(app, p, most) {
  const worker = p.class === 'worker', verb = p.draining ? 'Undrain' : 'Drain', shown = 16;
  const slots = Array.from({length: Math.min(shown, Math.max(p.slots, p.runs.length))}, (_, i) => p.runs[i] ? h('a.slot.busy', {href: `#/${p.runs[i]}`}, p.runs[i]) : h('span.slot'));
  return h('article.host', {'data-key': p.name, 'data-state': p.state},
    h('.line', h('h3', p.name), badge(p.state), h('span.muted', worker ? p.voter && 'voter' : p.class),
      worker && app.fleet.summary.operates && h('button.quiet.end', {'aria-label': `${verb} ${p.name}`, onclick: () => act(`/hosts/${p.name}/${verb.toLowerCase()}`, `${p.name} takes ${p.draining ? 'tickets again' : 'no new tickets'}`)}, verb)),
    p.detail && h('p.detail.text', p.detail),
    worker && [
      h('.row', h('span.muted', `Runs ${p.running} of ${p.slots}`), h('.slots', slots, p.slots > shown && h('span.muted', '…'))),
      h('.row', h('span.muted', `Owns ${number(p.owns)}`), h('.owns', h('.meter', h('span', {css: {width: `${100 * p.owns / most}%`}})), p.next.map(link))),
    ],
    h('.chips', (p.agents ?? []).map(a => h('span.chip', a.replace('agent:', ''))), p.labels.map(label => h('span.chip.label', label))));
}

const laneHeight = 34;

export function timeline(app) {
  const {seconds, failovers} = app.fleet.timeline, now = clock.now();
  const length = 1000 * seconds;
  // In a large fleet the hosts that lost work come first, where they are seen.
  const rank = l => app.fleet.timeline.lanes.length > 12 && !l.outages.length && !failovers.some(f => f.to === l.host);
  const lanes = app.fleet.timeline.lanes.toSorted((a, b) => rank(a) - rank(b));
  const x = time => Math.max(0, Math.min(100, 100 - 100 * (now - (time ? Date.parse(time) : now)) / length));
  const place = s => ({left: `${x(s.from)}%`, width: `${x(s.to) - x(s.from)}%`});
  const lasted = s => span((s.to ? Date.parse(s.to) : now) - Date.parse(s.from));
  const y = name => (lanes.findIndex(lane => lane.host === name) + 0.5) * laneHeight;
  const lane = l => {
    const ends = [], rows = l.runs.map(run => { // runs that overlap are stacked
      const row = (ends.findIndex(end => end <= Date.parse(run.from)) + ends.length + 1) % (ends.length + 1);
      ends[row] = run.to ? Date.parse(run.to) : Infinity;
      return row;
    });
    const height = Math.min(10, (laneHeight - 10) / ends.length), top = (laneHeight - height * ends.length) / 2;
    return h('.lane', {'data-key': l.host},
      l.outages.map(o => h('span.outage', {'data-state': o.state, css: place(o), title: `${l.host}: ${o.state}`}, o.state !== 'challenged' && o.state)),
      l.runs.map((run, i) => h('a.run', {
        href: `#/${run.ticket}`, tabindex: -1, 'data-state': run.state, title: `${run.ticket}: ${run.state}, ${lasted(run)}`,
        css: {...place(run), top: `${top + rows[i] * height}px`, height: `${Math.max(1, height - 2)}px`},
      })));
  };
  const arrow = f => [
    h('line', {x1: `${x(f.lost)}%`, y1: y(f.from), x2: `${x(f.resumed)}%`, y2: y(f.to)}), h('circle', {cx: `${x(f.resumed)}%`, cy: y(f.to), r: 3.5}),
  ];
  const latest = failovers.toSorted((a, b) => Date.parse(b.lost) - Date.parse(a.lost));
  return [
    heading('Timeline', 0, segments('How far back', {'2m': 'Up to 2m', '20m': '20m', '2h': '2h', '24h': '24h'}, app.filter.window, window => app.narrow({window}))),
    h('.panel.timeline', {css: {'--lane': `${laneHeight}px`}},
      h('.lanes', h('.names', lanes.map(l => h('span', l.host))), h('.tracks', lanes.map(lane), h('svg', {'aria-hidden': 'true'}, failovers.filter(f => f.to && y(f.from) > 0 && y(f.to) > 0).map(arrow)))),
      h('.axis', [1, 0.5].map(part => h('span', `${span(part * length)} ago`)), h('span', 'now')),
      h('.legend', Object.entries({running: 'running', succeeded: 'done', failed: 'failed', lost: 'lost with its host', stopped: 'stopped'}).map(([state, text]) => h('span', h('i', {'data-state': state}), text))),
      latest.length > 0 && h('ul.failovers', latest.slice(0, 4).map(f => h('li', badge('lost', 'Failover'), link(f.ticket),
        h('span', f.to ? `moved from ${f.from} to ${f.to}` : `lost ${f.from}, and is ${f.status.replace('_', ' ')}`), h('span.muted', `${span(now - Date.parse(f.lost))} ago`))))),
  ];
}
