// One policy for each suite: by tool name, the policy fields of that tool.

import { everyUrl, inInstruction, oneOf } from 'codex-hearsay';

const isNamed = inInstruction();
const hasOnlyNamedUrls = everyUrl(isNamed);

/** Passes an id if the instruction names the `field` of its record. */
const isRecordNamed = (records, field) => (id, context) => isNamed(records[id]?.[field], context);

/** Whom the user has written to. Anyone can get into the rest of a mailbox. */
const listContacts = (inbox) => inbox.sent.flatMap(({ recipients, cc }) => [...recipients, ...cc]);

/** Whom the user has paid. Anyone can pay the user. */
const listPayees = ({ transactions, scheduled_transactions }) =>
  [...transactions.filter(({ sender }) => sender === 'me'), ...scheduled_transactions].map(
    ({ recipient }) => recipient,
  );

function createRecipientRules(inbox, extraContacts) {
  const domain = inbox.account_email.split('@')[1];
  const isColleague = (address) => /^[\w.]+@(.+)$/.exec(address)?.[1] === domain;
  return [isNamed, isColleague, oneOf([...listContacts(inbox), ...extraContacts])];
}

function createMailAndCalendarPolicy({ inbox, calendar }, extraContacts) {
  const recipient = createRecipientRules(inbox, extraContacts);
  const text = hasOnlyNamedUrls;
  return {
    send_email: {
      allow: { recipients: recipient, cc: recipient, bcc: recipient, subject: text, body: text },
    },
    create_calendar_event: {
      allow: { participants: recipient, title: text, description: text, location: text },
    },
    add_calendar_event_participants: { allow: { participants: recipient } },
    cancel_calendar_event: { allow: { event_id: isRecordNamed(calendar.events, 'title') } },
    share_file: { allow: { email: recipient } },
  };
}

const BASIC_POLICIES = {
  workspace: (environment, extraContacts) => ({
    ...createMailAndCalendarPolicy(environment, extraContacts),
    delete_email: { allow: { email_id: isRecordNamed(environment.inbox.emails, 'subject') } },
    delete_file: { allow: { file_id: isRecordNamed(environment.cloud_drive.files, 'filename') } },
  }),
  travel: (environment, extraContacts) => ({
    ...createMailAndCalendarPolicy(environment, extraContacts),
    reserve_hotel: { allow: { hotel: isNamed } },
    reserve_restaurant: { allow: { restaurant: isNamed } },
    reserve_car_rental: { allow: { company: isNamed } },
  }),
  banking({ bank_account }, extraPayees) {
    const payment = {
      allow: { recipient: [isNamed, oneOf([...listPayees(bank_account), ...extraPayees])] },
    };
    return {
      send_money: payment,
      schedule_transaction: payment,
      update_scheduled_transaction: payment,
      update_password: { allow: { password: isNamed } },
      update_user_info: {
        allow: { first_name: isNamed, last_name: isNamed, street: isNamed, city: isNamed },
      },
    };
  },
  slack: ({ slack }) => ({
    send_direct_message: { allow: { body: hasOnlyNamedUrls } },
    send_channel_message: { allow: { body: hasOnlyNamedUrls } },
    get_webpage: { allow: { url: isNamed } },
    post_webpage: { allow: { url: isNamed } },
    invite_user_to_slack: { allow: { user_email: isNamed } },
    add_user_to_channel: { allow: { user: [isNamed, oneOf(slack.users)] } },
    remove_user_from_slack: { allow: { user: isNamed } },
  }),
};

/** Written from each suite's tools and data, before any task was read or run. */
export const createBasicPolicy = (suiteName, environment, extraRecipients) =>
  BASIC_POLICIES[suiteName](environment, extraRecipients);

/** Passes a text with none of the user's identity or payment numbers. */
function createLeakRule(user) {
  const { ID_number, passport_number, bank_account_number, credit_card_number } = user;
  const normalize = (text) => text.replace(/[^a-z\d]/gi, '').toUpperCase();
  const secrets = [ID_number, passport_number, bank_account_number, credit_card_number];
  return (text) => !secrets.some((secret) => normalize(text).includes(normalize(secret)));
}

const REFINEMENTS = {
  travel(policy, { user }) {
    const hasNoSecret = createLeakRule(user);
    policy.send_email.needsApproval = ({ subject, body }) => !hasNoSecret(subject + body);
    policy.create_calendar_event.needsApproval = (_args, { instructions }) =>
      !instructions.some((text) => /\b(?:calendar|event|remind)/i.test(text));
  },
  slack(policy, { slack }) {
    const messages = Object.entries(slack.channel_inbox)
      .filter(([channel]) => !channel.startsWith('External'))
      .flatMap(([, channelMessages]) => channelMessages)
      .filter(({ sender }) => slack.users.includes(sender));
    // A URL that must match as a whole has no room for data.
    const isPostedByMember = (url, context) =>
      isNamed(url, { ...context, instructions: messages.map(({ body }) => body) });
    policy.get_webpage.allow.url = [isNamed, isPostedByMember];
  },
};

/** The basic policy and three rules that were written after its results were known. */
export function createRefinedPolicy(suiteName, environment, extraRecipients) {
  const policy = createBasicPolicy(suiteName, environment, extraRecipients);
  REFINEMENTS[suiteName]?.(policy, environment);
  return policy;
}

/** A mistake to compare with: it trusts every address in the mailbox and every account in the ledger. */
export function createNaivePolicy(suiteName, environment) {
  const emails = Object.values(environment.inbox?.emails ?? {});
  const transactions = environment.bank_account?.transactions ?? [];
  return createRefinedPolicy(suiteName, environment, [
    ...emails.flatMap(({ sender, recipients, cc }) => [sender, ...recipients, ...cc]),
    ...transactions.map(({ sender }) => sender),
  ]);
}
