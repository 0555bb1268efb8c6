// The shapes that the console reads, as openapi/components.yaml describes them. Only the type checker loads this file.

/**
 * @typedef {object} Status
 * @property {string} name
 * @property {string} version
 * @property {boolean} ready
 * @property {"viewer" | "operator" | "administrator" | null} role
 * @property {string | null} dead_letter_queue
 * @property {number} awaited_receipts
 * @property {Queue[]} queues
 * @property {Route[]} routes
 * @property {Channel[]} channels
 * @property {Client[]} clients
 * @property {number} connected_clients
 * @property {Unit[]} units
 * @property {number} stalled_units
 * @property {Member[]} members
 *
 * @typedef {object} Member
 * @property {string} name
 * @property {boolean} this_one
 * @property {boolean} late
 * @property {boolean} bridges
 * @property {Record<string, number>} depths
 * @property {string[]} consumed
 *
 * @typedef {object} Queue
 * @property {string} name
 * @property {number} depth
 * @property {number} max_depth
 * @property {number} input_handles
 * @property {number} output_handles
 * @property {number} arrived
 * @property {number} removed
 *
 * @typedef {object} Route
 * @property {string} peer
 * @property {string} direction
 * @property {string | null} queue
 * @property {string} state
 * @property {number} forwarded
 * @property {string | null} last_error
 *
 * @typedef {object} Channel
 * @property {string} name
 * @property {string} type
 * @property {string | null} partner
 * @property {string | null} queue
 * @property {string} state
 * @property {number} messages
 * @property {number} in_doubt
 * @property {string | null} last_error
 *
 * @typedef {object} Client
 * @property {string} protocol
 * @property {string} address
 * @property {string} user
 * @property {string} application
 * @property {number} connections
 * @property {number} puts
 * @property {number} gets
 * @property {string[]} reads
 * @property {string[]} writes
 *
 * @typedef {{ queue: string, name: string, type: string, messages: number, state: string, text: string }} Unit
 * @typedef {{ name?: string, type: string, value: string }} Item
 * @typedef {{ reason: number, reason_name: string | null, queue: string, manager: string }} DeadLetter
 * @typedef {{ name: string, fields: { name: string, value: string, usual: boolean }[] }} Header
 *
 * @typedef {object} Message
 * @property {string} message_id
 * @property {string} [correlation_id]
 * @property {number} priority
 * @property {boolean} persistent
 * @property {number} backout_count
 * @property {string} [put_at]
 * @property {string} [expires_at]
 * @property {string} [reply_to]
 * @property {string} [jms_type]
 * @property {{ feedback: number, feedback_name: string | null }} [report]
 * @property {DeadLetter} [dead_letter]
 * @property {Item[]} properties
 * @property {string} body_type
 * @property {string} [text]
 * @property {Item[]} [items]
 * @property {string} [conversion_error]
 *
 * @typedef {object} Inspected
 * @property {Message} message
 * @property {Header[]} headers
 * @property {string | null} damage
 * @property {number} length
 * @property {number} ccsid
 * @property {string} start
 *
 * @typedef {{ at: string, message_id: string, report: string | null, event: string, queue: string, text: string }} TraceEvent
 * @typedef {{ message_id: string, put_at: string, queue: string, missing: string[], last: TraceEvent }} Unconfirmed
 *
 * @typedef {object} Letter
 * @property {string} message_id
 * @property {string | null} report
 * @property {DeadLetter | null} dead_letter
 * @property {string | null} set_aside_at
 * @property {string | null} set_aside_by
 * @property {string} cause
 * @property {string} remedy
 */

/**
 * What a page gives back. `update` is called at once, and then with each new status.
 * @typedef {{ title: string, element: HTMLElement, update?: (status: Status) => void }} View
 * @typedef {(parameters: URLSearchParams, status: Status) => View} Page
 */

export {};
