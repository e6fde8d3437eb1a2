// One ticket: its baseline against the evidence, its review, diff, live log, history and ownership.

import {h, ago, badge, dollars, dot, empty, link, words} from './dom.js';
import {get, stream} from './api.js';
import {accept} from './forms.js';
import {deliver, edit} from './edits.js';
import {hint} from './glance.js';

const maxLog = 200_000; // characters
const maxDiffLines = 3000;

export function ticket(app, signal, key) {
  const got = {log: '', runs: 0};
  const fetched = async (name, path) => {
    got[name] = await get(path, signal).catch(error => ({error: error.message}));
  };
  let busy, again, logging;

  // A followed log ends when its ticket stops, so it is opened afresh if that runs again.
  async function readLog() {
    [logging, got.runs] = [true, got.t.generation];
    let log = '';
    await stream(`/tickets/${key}/logs?follow=true`, signal, pieces => {
      for (const p of pieces) log += p.note ? `${!log || log.endsWith('\n') ? '' : '\n'}── run ${p.generation} on ${p.host}: ${p.note}\n` : p.text ?? new TextDecoder().decode(Uint8Array.from(atob(p.data), c => c.charCodeAt(0)));
      log = log.length > maxLog ? `[The start is left out: muster logs ${key} has it]\n${log.slice(-maxLog)}` : log;
      got.log = log.replace(/\x1b(\[[0-9;?]*[A-Za-z]|\][^\x07\x1b\n]*(\x07|\x1b\\))/g, '').split('\n').map(line => line.replace(/\r$/, '').split('\r').at(-1)).join('\n');
      app.draw();
    }).catch(() => { got.runs = -1; });
    logging = false;
  }

  async function refresh() {
    if (busy) return again = true;
    busy = true;
    const before = got.t;
    await Promise.all([fetched('t', `/tickets/${key}`), fetched('why', `/tickets/${key}/why`)]);
    if (got.t.error && before?.key) got.t = before; // the sentence says that it is stale
    const t = got.t;
    if (t.review_key) await fetched('review', `/tickets/${t.review_key}`);
    if (t.runs && !logging && got.runs !== t.generation) readLog();
    if (t.project && (t.phase !== before?.phase || t.status !== before?.status)) fetched('diff', `/tickets/${key}/diff`).then(app.draw);
    app.draw();
    busy = false;
    if (again && !signal.aborted) {
      again = false;
      setTimeout(refresh, 100);
    }
  }

  refresh();
  return {refresh, draw: () => !got.t ? null : got.t.error ? empty(got.t.error) : draw(got)};
}

const part = (title, ...body) => h('.part', {'data-key': title}, h('h2', title), body);
const prose = text => h('.panel.padded.text', text);
const outside = (url, text) => /^https?:\/\//.test(url) ? h('a', {href: url, rel: 'noreferrer noopener', target: '_blank'}, text) : text;
const who = actor => actor.replace(/^(host|person|agent):/, '');

function draw({t, why, review, diff, log}) {
  const report = t.reports?.find(r => r.round === t.round);
  return h('.ticket',
    h('header',
      h('.line', h('span.key', t.key), badge(t.status), t.archived && badge('archived'), t.review_of && h('span.muted', 'the review of ', link(t.review_of))),
      h('h2.text', t.title),
      t.waiting && h('.panel.padded.why', h('span.text', t.waiting), t.hint && !(t.stall && t.offers) && hint(t.hint)),
      h('.tools', t.offers?.map(offer => [
        offer.no_report && h('button', {'data-key': 'Deliver', 'data-stop': true, onclick: () => deliver(t)}, 'Deliver'),
        h('button', {class: offer.remedy && 'primary', 'data-key': offer.label, 'data-stop': true, onclick: () => accept(t, offer)}, offer.label),
      ]).flat(), t.offers && h('button', {'data-key': 'Edit', 'data-stop': true, onclick: () => edit(t)}, 'Edit'))),
    h('.story',
      t.body && prose(t.body),
      (t.accept || report) && part('Baseline and evidence', baseline(t, report)),
      review?.key && part('Review', verdict(review)),
      t.children && part('Children', h('ul.panel', t.children.map(c => h('li', dot(c.status), link(c.key), h('span.text', c.title))))),
      t.documents?.map(d => h('details.part', {'data-key': d.phase}, h('summary', `From the ${d.phase} phase`), prose(d.text))),
      diff && part('Diff', patchOf(diff)),
      t.runs && part('Log', h('.panel.log', {tabindex: 0, role: 'log', 'aria-live': 'off'}, h('pre', log))),
      part('History', history(t.history ?? []))),
    h('aside', facts(t), why?.ranking?.length > 0 && why.automatic && part('Ownership', ranking(why))));
}

const anchor = a => ({commit: `commit ${a.sha?.slice(0, 12)}`, path: `${a.path}${a.line ? `:${a.line}` : ''}`, command: `${a.cmd} → exit ${a.exit_code}`})[a.kind] ??
  [a.percent !== undefined && `${a.percent}% covered`, a.note].filter(Boolean).join(', ');

function baseline(t, report) {
  const cited = new Set(report?.acceptance?.flatMap(a => a.evidence ?? [])), others = report?.evidence?.filter((_, i) => !cited.has(i + 1)) ?? [];
  return h('ul.panel.baseline',
    t.accept?.map((item, i) => {
      const answer = report?.acceptance?.find(a => a.item === i + 1);
      return h('li', h('.what', h('span.text', item), answer?.note && h('p.muted.text', answer.note), answer?.evidence?.map(n => h('code', anchor(report.evidence[n - 1] ?? {})))),
        answer ? badge(answer.status) : badge('open', report ? 'Not answered' : 'Open'));
    }),
    report && h('li', h('.what', h('span.muted', `Round ${report.round}, ${report.inferred ? 'as Muster observed' : `by ${who(report.by)}`}`),
      h('p.text', report.conclusion), report.leftovers && h('p.text', `Left over: ${report.leftovers}`), others.map(a => h('code', anchor(a))))));
}

function verdict(review) {
  const report = review.reports?.at(-1), run = review.runs?.at(-1);
  return h('.panel.padded.review',
    h('.line', link(review.key), badge(review.status), h('span.muted', `of round ${review.review_round}`)),
    list({
      By: run?.agent ?? (review.run ? 'a command' : who(report?.by ?? review.holder ?? review.assignee ?? 'nobody yet')),
      Model: run?.model, Host: report?.host ?? run?.host, Commit: report?.commit && h('code', report.commit.slice(0, 12)),
    }),
    report ? h('p.text', report.conclusion) : review.waiting && h('p.muted.text', review.waiting));
}

function patchOf(diff) {
  if (diff.error || !diff.text) return empty(diff.error ?? (diff.commit ? 'It changes nothing.' : 'Nothing has been pushed yet.'));
  const lines = diff.text.split('\n');
  const groups = []; // lines of one kind in a row are one node
  let header = false;
  for (const line of lines.slice(0, maxDiffLines)) {
    header = line.startsWith('diff --git') || header && !line.startsWith('@@');
    const kind = header ? 'file' : {'+': 'added', '-': 'removed', '@': 'hunk'}[line[0]];
    if (groups.length && groups.at(-1).kind === kind) groups.at(-1).text += `\n${line}`;
    else groups.push({kind, text: line});
  }
  return h('.panel.diff', {tabindex: 0}, h('pre', groups.map(g => h('span', {class: g.kind}, g.text)),
    (diff.cut || lines.length > maxDiffLines) && h('span.hunk', `The rest is left out. It is the commit ${diff.commit}.`)));
}

function history(events) {
  const shown = events.slice(-200);
  return h('ol.history', events.length > shown.length && h('li.muted', `${events.length - shown.length} earlier events are in muster show.`),
    shown.map(e => h('li', {'data-key': e.cursor}, h('span.muted', ago(e.time)),
      h('.what', h('strong', words(e.name === 'ticket.commented' ? e.comment : e.name.split('.')[1])), h('span.muted', ` ${who(e.actor)}`), h('p.text', e.message)))));
}

const list = pairs => h('dl', Object.entries(pairs).filter(([, value]) => value).map(([name, value]) => [h('dt', name), h('dd', value)]));

function facts(t) {
  const keys = all => all?.map(key => [link(key), ' ']), run = t.runs?.findLast(r => r.agent);
  return h('.panel.padded', list({
    Host: t.host ?? t.runs?.at(-1).host, Agent: run?.agent, Model: run?.model, Holder: t.heartbeat && who(t.holder), Assignee: t.assignee && who(t.assignee), Project: t.project, Phase: t.phase,
    Round: String(t.round), Mode: t.mode, Priority: t.priority, Cost: t.usage && dollars((t.usage.measured ?? 0) + (t.usage.estimated ?? 0)) + (t.usage.unknown ? `, and ${t.usage.unknown} runs unknown` : ''),
    Attempts: t.attempts, Takeovers: t.takeovers, Command: t.run && h('code', t.run), Needs: t.needs?.join(', '), Parent: t.parent && link(t.parent), After: keys(t.after), Blocks: keys(t.blocks?.slice(0, 30)),
    Related: keys(t.related), Branch: t.branch && h('code', t.branch), Landed: t.landed && h('code', t.landed.slice(0, 12)),
    Issue: t.issue && outside(t.issue.url, t.issue.ref), 'Pull request': t.pull_request?.url && outside(t.pull_request.url, `#${t.pull_request.number}`), Filed: [ago(t.created), ` by ${who(t.author)}`],
  }));
}

function ranking(why) {
  return h('ol.panel.ranking', why.ranking.map((c, i) => (i < 8 || c.host === why.owner) &&
    h('li', h('span.muted', String(i + 1)), h('span', c.host), c.host === why.owner ? badge('live', 'Owner') : h('span.muted', c.skipped))));
}
