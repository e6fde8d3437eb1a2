// What a person does: filing a ticket, and taking up an offer.

import {h, toast} from './dom.js';
import {post} from './api.js';

export const field = (label, control, help) => h('label.field', h('span', label), control, help && h('small', help));
export const priorities = {medium: 'Medium', urgent: 'Urgent', high: 'High', low: 'Low'};
export const choice = (name, options) => h('select', {name}, Object.entries(options).map(([value, text]) => h('option', {value}, text)));

// ask shows a form until submit has taken its fields. Nothing that was typed is lost, to a refusal or to closing it.
export function ask(title, about, fields, label, submit, draft = title) {
  const dialog = document.getElementById('dialog'), refusal = h('p.error', {role: 'alert'}), button = h('button.primary', label);
  if (dialog.dataset.draft === draft) return dialog.showModal();
  delete dialog.dataset.draft;
  const onsubmit = async event => {
    event.preventDefault();
    button.disabled = true;
    await submit(Object.fromEntries(new FormData(form))).then(() => {
      delete dialog.dataset.draft;
      dialog.close();
    }, error => {
      refusal.textContent = error.problems?.map(p => [p.field, p.message].filter(Boolean).join(': ')).join('\n') ?? error.message;
    });
    button.disabled = false;
  };
  const form = h('form', {onsubmit, oninput: () => { dialog.dataset.draft = draft; }, onkeydown: e => { if (e.key === 'Enter' && (e.ctrlKey || e.metaKey) && !button.disabled) form.requestSubmit(); }},
    h('h2', {id: 'asked'}, title), about && h('p.text.about', about), fields, refusal,
    h('.tools', h('button', {type: 'button', onclick: () => dialog.close()}, 'Close'), button));
  dialog.setAttribute('aria-labelledby', 'asked');
  dialog.replaceChildren(form);
  dialog.showModal();
  (form.querySelector('input, textarea') ?? button).focus();
}

export function fileTicket(app) {
  const {projects, operates} = app.fleet.summary, once = `page-${crypto.getRandomValues(new BigUint64Array(1))[0]}`;
  const list = (text, separator) => text.split(separator).map(item => item.trim()).filter(Boolean);
  ask('New ticket', null, [
    field('Title', h('input', {name: 'title', required: true, autocomplete: 'off'})),
    field('Description', h('textarea', {name: 'body', rows: 3})),
    field('Done when', h('textarea', {name: 'accept', rows: 2}), 'One item a line. The review checks each.'),
    h('.fields',
      field('Worked by', choice('project', {...Object.fromEntries(projects.map(name => [`=${name}`, `Agents of ${name}`])), '': operates ? 'A command, or a person' : 'A person'})),
      field('Priority', choice('priority', priorities)),
      field('Closed by', choice('mode', {'': 'The default', auto: 'A review', human: 'A review, then a person', off: 'Its delivery'}))),
    operates && field('Command', h('input.mono', {name: 'run', autocomplete: 'off', spellcheck: 'false', placeholder: 'make test'})),
    h('details', h('summary', 'More'), h('.fields',
      field('After', h('input', {name: 'after', placeholder: 'T-1, T-2'})), field('Needs labels', h('input', {name: 'needs'})), field('Assign to', h('input', {name: 'assign'})))),
  ], 'File it', async draft => {
    const filed = await post('/tickets', {
      ...draft, project: draft.project.slice(1), accept: list(draft.accept, '\n'), after: list(draft.after, /[\s,]/), needs: list(draft.needs, /[\s,]/), idempotency_key: once,
    });
    toast(`Filed ${filed.key}`);
  });
}

// accept takes up an offer. The ticket's version goes with it, so that nobody approves what they have not seen.
export function accept(ticket, offer, about) {
  const name = `${offer.label} ${ticket.key}`;
  ask(name, about ?? ticket.title, [
    offer.text_field && field(offer.text_field === 'text' ? offer.label : 'Reason' + (offer.text_required ? '' : ', if you like'), h('textarea', {name: offer.text_field, rows: 3, required: Boolean(offer.text_required)})),
    offer.codes && field('About', choice('code', Object.fromEntries(offer.codes.map(code => [code.split(' ')[0], code])))),
  ], offer.label === 'Cancel' ? 'Cancel the ticket' : offer.label, async fields => {
    const version = ['approve', 'reject'].includes(offer.verb) ? ticket.version : undefined;
    const now = await post(`/tickets/${ticket.key}/${offer.verb}`, {status: offer.status, no_report: offer.no_report, kind: offer.kind, version, ...fields});
    toast(`${now.key} is ${now.status.replace('_', ' ')}`);
  }, `${name} at ${ticket.version}`);
}

// act makes a request that is easily undone, with no form.
export const act = (path, done) => post(path).then(() => toast(done), error => toast(error.message));
