// The two forms that take more than an offer's one text: a report, and a ticket's own fields. The daemon judges both.

import {h, toast, words} from './dom.js';
import {post} from './api.js';
import {ask, choice, field, priorities} from './forms.js';

export function deliver(t) {
  const items = t.accept ?? [], answers = {met: 'Met', partial: 'Partly met', not_met: 'Not met', not_applicable: 'Does not apply'};
  ask(`Deliver ${t.key}`, t.title, [
    field('What was done', h('textarea', {name: 'conclusion', rows: 3, required: true})),
    items.map((item, i) => h('.fields', field(item, choice(`status${i}`, answers)), field('Note', h('input', {name: `note${i}`})))),
    h('.fields', field('Shown by the command', h('input.mono', {name: 'cmd', placeholder: 'make test'})),
      field('which exited', h('input', {name: 'exit', type: 'number', value: 0})), field('or the commit', h('input.mono', {name: 'sha'}))),
    field('Left over', h('input', {name: 'leftovers'})),
  ], 'Deliver', async ({conclusion, leftovers, cmd, exit, sha, ...said}) => {
    const evidence = [cmd && {kind: 'command', cmd, exit_code: Number(exit)}, sha && {kind: 'commit', sha}].filter(Boolean);
    const acceptance = items.map((_, i) => ({item: i + 1, status: said[`status${i}`], note: said[`note${i}`], evidence: evidence.map((_, n) => n + 1)}));
    const now = await post(`/tickets/${t.key}/deliver`, {report: {conclusion, acceptance, evidence, leftovers}});
    toast(`${now.key}: ${words(now.status)}`);
  });
}

// edit sends only what was changed, so that it undoes nobody else's edit.
export function edit(t) {
  ask(`Edit ${t.key}`, null, [
    field('Title', h('input', {name: 'title', required: true, value: t.title})),
    field('Description', h('textarea', {name: 'body', rows: 5}, t.body)),
    field('Priority', choice('priority', {[t.priority]: '', ...priorities})),
  ], 'Save', fields => post(`/tickets/${t.key}`, Object.fromEntries(Object.entries(fields).filter(([name, value]) => value !== (t[name] ?? ''))), 'PATCH'));
}
