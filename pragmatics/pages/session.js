// One participant's session: who they are, what they have answered, and how that is kept and sent.
"use strict";

const study = JSON.parse(document.getElementById("study").textContent);
const SECONDS_TO_SEND = 30;
const COLUMNS = [
  "participant", "list", "trial", "task", "experiment", "system", "pair_id", "target_scene", "distractor_scene",
  "n_differences", "caption", "target_position", "chosen_position", "chose_target", "fluency", "rt", "trials",
  "study", "corpus", "session", "reloads", "trial_type",
];

const randomName = () => Math.random().toString(36).slice(2, 10);

// A participant without an id gets one in the address, so that a reload finds their answers.
function participantId() {
  const address = new URL(location.href);
  const isId = (text) => text && !text.startsWith("{{"); // That is a recruiting site's placeholder.
  const given = ["participant", "PROLIFIC_PID", "workerId", "id"].map((name) => address.searchParams.get(name)).find(isId);
  if (given) return given;
  address.searchParams.set("participant", `anonymous-${randomName()}`);
  history.replaceState(null, "", address);
  return address.searchParams.get("participant");
}

function listOf(participant) {
  const asked = new URLSearchParams(location.search).get("list") ?? "";
  const hash = [...participant].reduce((total, letter) => (total * 31 + letter.codePointAt(0)) % 1000003, 0);
  return (/^\d+$/.test(asked) ? Number(asked) : hash) % study.systems.length;
}

class Session {
  // `plan(list)` gives a new participant's trials, in order.
  constructor(plan) {
    this.participant = participantId();
    this.key = `pragmatics ${study.id} ${location.pathname.replace(/index\.html$/, "")} ${this.participant}`;
    const stored = this.stored();
    const list = listOf(this.participant);
    const name = `${new Date().toISOString().replace(/[-:]|\.\d+/g, "")}-${randomName()}`;
    const fresh = { name, list, trials: plan(list), answers: [], reloads: 0, consented: false, safe: false };
    this.state = stored ? { ...stored, reloads: stored.reloads + 1 } : fresh;
    this.update({});
  }

  // Some browsers refuse all storage. The study still runs there, but begins again after a reload.
  stored() {
    try {
      return JSON.parse(localStorage.getItem(this.key));
    } catch {
      return null;
    }
  }

  update(changes) {
    Object.assign(this.state, changes);
    try {
      localStorage.setItem(this.key, JSON.stringify(this.state));
    } catch (error) {
      console.warn("The answers will not survive a reload.", error);
    }
  }

  answer(fields) {
    this.update({ answers: [...this.state.answers, { ...fields, reloads: this.state.reloads }] });
  }

  get fileName() {
    return `responses-${this.participant.replace(/[^\w-]/g, "_").slice(0, 80)}-${this.state.name}.csv`;
  }

  get csv() {
    const { name, list, trials, answers } = this.state;
    const shared = {
      participant: this.participant, list, trials: trials.length, study: study.id, corpus: study.corpus, session: name,
      trial_type: "html-button-response", // DataPipe asks for this column unless it is told otherwise.
    };
    const rows = answers.map((answer, trial) => ({ ...trials[trial].record, ...answer, ...shared, trial }));
    const lines = [COLUMNS.join(","), ...rows.map((row) => COLUMNS.map((column) => csvCell(row[column])).join(","))];
    return `${lines.join("\r\n")}\r\n`;
  }

  get file() {
    return `\ufeff${this.csv}`; // Excel needs this mark to read UTF-8.
  }

  // It throws an error unless the service now has the answers.
  async send() {
    const [type, body] = study.datapipe
      ? ["application/json", JSON.stringify({ experimentID: study.datapipe, filename: this.fileName, data: this.csv })]
      : ["text/plain", this.file];
    const signal = AbortSignal.timeout(1000 * SECONDS_TO_SEND);
    const reply = await fetch(study.postTo, { method: "POST", headers: { "Content-Type": type }, body, signal });
    if (reply.redirected) throw new Error("the address redirects"); // The browser may have dropped the answers on the way.
    const fault = study.datapipe ? (await reply.json()).error : null;
    // Only this session has this file name, so an earlier try has arrived, and only its reply was lost.
    const arrivedEarlier = fault?.endsWith("FILE_EXISTS");
    if ((fault || !reply.ok) && !arrivedEarlier) throw new Error(fault ?? `status ${reply.status}`);
    this.update({ safe: true });
  }
}

function csvCell(value) {
  let text = String(value ?? "");
  if (/^'*[=+\-@\t\r]/.test(text)) text = `'${text}`; // A spreadsheet would run it as a formula.
  return `"${text.replaceAll('"', '""')}"`;
}
