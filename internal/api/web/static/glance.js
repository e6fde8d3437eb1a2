// The first two things: the sentence, and what needs a person.

import {h, ago, badge, dot, empty, heading, link, number, toast} from './dom.js';
import {accept, act} from './forms.js';

export function sentence(app, silence, small) {
  const s = app.fleet.summary, rest = s.sentence.slice(s.verdict.length);
  return h('.sentence', {'data-key': 'sentence', class: small && 'small'},
    dot(silence ? 'stale' : s.level),
    silence
      ? h('h1', {role: 'alert'}, h('strong', `This is stale. ${s.host} has not answered for ${silence}`), `. It last said: ${s.verdict.toLowerCase()}${rest}`)
      : h('h1', h('strong', s.verdict), rest),
    s.operates && h('button', {class: s.paused && 'primary', onclick: () => act(s.paused ? '/resume' : '/pause', s.paused ? 'Tickets start again' : 'Paused. Runs go on, and nothing new starts')},
      s.paused ? 'Resume' : 'Pause'));
}

export const hint = text => h('button.hint', {title: 'Copy', onclick: () => navigator.clipboard.writeText(text).then(() => toast('Copied'))}, text);

export function notices(app) {
  const all = app.fleet.summary.notices;
  return all.length > 0 && h('ul.panel.notices', {'data-key': 'notices'},
    all.slice(0, 4).map(n => h('li', h('span.text', n.message), hint(n.hint))),
    all.length > 4 && h('li', h('a', {href: '#/health'}, `And ${all.length - 4} more`)));
}

let unfolded = false;

export function needs(app) {
  const all = app.fleet.needs, total = app.fleet.summary.needs, shown = unfolded ? all : all.slice(0, 5);
  const fold = () => {
    unfolded = !unfolded;
    app.fleet.needs = [...all];
    app.draw();
  };
  return [
    heading('Needs you', total, all.length > 5 && h('button.quiet', {onclick: fold}, unfolded ? 'Show fewer' : `Show ${all.length}`)),
    total === 0 ? empty('Nothing needs you.') : h('ul.panel.needs', shown.map(need),
      unfolded && total > all.length && h('li.muted', `${number(total - all.length)} more come up as these are dealt with.`)),
  ];
}

function need(n) {
  return h('li.need', {'data-key': `${n.key}/${n.code}/${n.title}`},
    h('.what',
      h('.line', n.key && link(n.key), h('strong.text', n.title), n.tier !== 'waiting' && badge(n.tier), n.key && h('span.muted', ago(n.since))),
      h('p.text', n.message)),
    n.action ? h('button.primary', {'data-stop': true, onclick: () => accept(n, n.action, `${n.title}\n${n.message}`)}, n.action.label) : hint(n.hint));
}
