openapi: 3.1.0
info:
  title: mqgate
  version: "1"
  description: >-
    The HTTP listener of an mqgate gateway. An unknown field in a request is an error. Answers may gain fields, and
    their states and events may gain words. A queue is named in the body, since its name may hold `/` or `%`.
  license: { name: Apache-2.0, identifier: Apache-2.0 }
servers: [{ url: / }]
# No login is needed until a password is set, or the listener leaves loopback.
security: [{ basic: [] }, {}]

paths:
  /:
    get:
      summary: The web console
      security: []
      responses:
        "200": { description: Its page, content: { text/html: {} } }
        default: &error { $ref: "#/components/responses/Error" }
  /console/{file}:
    get:
      summary: A file of the console. Their names are not part of the API.
      security: []
      parameters: [{ name: file, in: path, required: true, schema: &string { type: string } }]
      responses:
        "200": { description: The file, content: { "*/*": {} } }
        default: *error
  /api/v1/openapi.yaml:
    get:
      summary: This description
      security: []
      responses:
        "200": { description: The description, content: { application/yaml: {} } }
        default: *error
  /live:
    get:
      summary: Whether the process serves
      security: []
      responses:
        "200": { description: It does, content: { text/plain: {} } }
  /ready:
    get:
      summary: Whether the gateway can store messages. A peer that is down does not count.
      security: []
      responses:
        "200": { description: It can, content: { text/plain: {} } }
        "503": *error
  /api/v1/status:
    get:
      summary: Queues, clients, routes, channels and blocked units, as far as the user may see them
      responses:
        "200": { description: The status, content: { application/json: { schema: { $ref: "#/components/schemas/Status" } } } }
        default: *error
  /api/v1/put:
    post:
      summary: Puts one message
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/Put" } } } }
      responses:
        "200":
          description: It is committed
          content: { application/json: { schema: { type: object, required: [message_id], properties: { message_id: *string } } } }
        default: *error
  /api/v1/get:
    post:
      summary: Consumes one message, or holds it until it is settled
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/Get" } } } }
      responses:
        "200":
          description: The message, or null if there is none
          content:
            application/json:
              schema:
                type: object
                required: [message]
                properties:
                  message: { oneOf: [&message { $ref: "#/components/schemas/Message" }, { type: "null" }] }
                  hold_id: *string
        default: *error
  /api/v1/settle:
    post:
      summary: Ends a hold
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [hold_id, outcome]
              properties: { hold_id: *string, outcome: { enum: [consumed, released] } }
      responses: &done
        "200": { description: It is done, content: { application/json: { schema: { type: object, properties: {} } } } }
        default: *error
  /api/v1/browse:
    post:
      summary: Reads messages and leaves them on their queue
      requestBody: &browse { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/Browse" } } } }
      responses:
        "200":
          description: A page, which may be short. Only an empty one is the last, and has no cursor.
          content:
            application/json:
              schema:
                type: object
                required: [messages, cursor]
                properties: { messages: { type: array, items: *message }, cursor: &stringOrNull { type: [string, "null"] } }
        default: *error
  /api/v1/inspect:
    post:
      summary: Browses, giving each message's decoded headers and the first 64 KiB of its body
      requestBody: *browse
      responses:
        "200":
          description: A page, as for browse
          content:
            application/json:
              schema:
                type: object
                required: [messages, cursor]
                properties: { messages: { type: array, items: { $ref: "#/components/schemas/Inspected" } }, cursor: *stringOrNull }
        default: *error
  /api/v1/trace:
    post:
      summary: The history of the messages with a message id or correlation id, and of their reports
      requestBody:
        required: true
        content: { application/json: { schema: { type: object, additionalProperties: false, required: [id], properties: { id: *string } } } }
      responses:
        "200":
          description: The events, oldest first, and how many earlier ones did not fit
          content:
            application/json:
              schema:
                type: object
                required: [events, omitted]
                properties:
                  events: { type: array, items: &event { $ref: "#/components/schemas/Event" } }
                  omitted: &count { type: integer, minimum: 0 }
        default: *error
  /api/v1/unconfirmed:
    get:
      summary: The messages whose COA or COD has not come
      responses:
        "200":
          description: The messages, oldest first, and how many later ones did not fit
          content:
            application/json:
              schema:
                type: object
                required: [messages, omitted]
                properties: { messages: { type: array, items: { $ref: "#/components/schemas/Unconfirmed" } }, omitted: *count }
        default: *error
  /api/v1/dlq/list:
    post:
      summary: Explains the dead letters
      requestBody:
        required: true
        content: { application/json: { schema: { type: object, additionalProperties: false, properties: { cursor: *stringOrNull } } } }
      responses:
        "200":
          description: A page, as for browse
          content:
            application/json:
              schema:
                type: object
                required: [letters, cursor]
                properties: { letters: { type: array, items: { $ref: "#/components/schemas/Letter" } }, cursor: *stringOrNull }
        default: *error
  /api/v1/dlq/replay:
    post:
      summary: Puts dead letters where they were bound, in one transaction
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/Replay" } } } }
      responses:
        "200":
          description: It is committed. Messages without a dead-letter header are left.
          content:
            application/json:
              schema: { type: object, required: [replayed, without_header], properties: { replayed: *count, without_header: *count } }
        default: *error
  /api/v1/mqsc:
    post:
      summary: Runs MQSC commands. One that fails does not stop the later ones.
      requestBody:
        required: true
        content: { application/json: { schema: { type: object, additionalProperties: false, required: [script], properties: { script: *string } } } }
      responses:
        "200":
          description: A result for each command
          content:
            application/json:
              schema: { type: object, required: [results], properties: { results: { type: array, items: { $ref: "#/components/schemas/Result" } } } }
        default: *error
  /api/v1/reset:
    post:
      summary: In dev mode, discards all messages, and the stubs and faults that were added
      requestBody: { required: true, content: { application/json: { schema: { type: object, additionalProperties: false } } } }
      responses:
        "200":
          description: Messages that a transaction or a consumer holds remain
          content:
            application/json:
              schema: { type: object, required: [removed, remaining], properties: { removed: *count, remaining: *count } }
        default: *error
  /api/v1/faults:
    post:
      summary: In dev mode, adds a fault, with the keys of `[[faults]]`
      requestBody: { required: true, content: { application/json: { schema: { type: object, required: [call] } } } }
      responses: *done
  /api/v1/stubs:
    post:
      summary: In dev mode, adds a stub, with the keys of `[[stubs]]`
      requestBody: { required: true, content: { application/json: { schema: { type: object, required: [queue] } } } }
      responses: *done
  /api/v1/clock:
    post:
      summary: In dev mode, moves the gateway's clock ahead
      requestBody:
        required: true
        content:
          application/json:
            schema: { type: object, additionalProperties: false, required: [advance_ms], properties: { advance_ms: *count } }
      responses:
        "200":
          description: All that has become due has happened
          content: { application/json: { schema: { type: object, required: [now], properties: { now: &time { type: string, format: date-time } } } } }
        default: *error
  /ibmmq/rest/{version}/admin/action/qmgr/{manager}/mqsc:
    parameters:
      - &version { name: version, in: path, required: true, schema: { enum: [v1, v2, v3] } }
      - &manager { name: manager, in: path, required: true, schema: *string }
    post:
      summary: IBM's call for one MQSC command
      parameters: [&token { name: ibm-mq-rest-csrf-token, in: header, required: true, description: Any value, schema: *string }]
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/IbmCommand" } } } }
      responses:
        "200":
          description: The outcome, also of a command that fails
          content: { application/json: { schema: { $ref: "#/components/schemas/IbmOutcome" } } }
        default: &ibmError { $ref: "#/components/responses/IbmError" }
  /ibmmq/rest/{version}/messaging/qmgr/{manager}/queue/{queue}/message:
    parameters: [*version, *manager, { name: queue, in: path, required: true, schema: *string }]
    post:
      summary: IBM's call to put a text message
      parameters:
        - *token
        - { name: ibm-mq-md-correlationId, in: header, schema: *string }
        - { name: ibm-mq-md-persistence, in: header, schema: { enum: [persistent, nonPersistent] } }
        - { name: ibm-mq-md-expiry, in: header, description: Milliseconds or `unlimited`, schema: *string }
        - { name: ibm-mq-md-replyTo, in: header, description: "`queue` or `queue@manager`", schema: *string }
        - { name: ibm-mq-md-priority, in: header, description: 0 to 9 or `asDestination`, schema: *string }
        - { name: ibm-mq-usr, in: header, description: "A property, such as `n;5;integer`", schema: *string }
      requestBody: { content: { text/plain: {}, text/html: {}, text/xml: {}, application/json: {}, application/xml: {} } }
      responses:
        "201": { description: It is put, headers: &id { ibm-mq-md-messageId: { required: true, schema: *string } } }
        default: *ibmError
    get:
      summary: IBM's call to browse a text message
      parameters:
        - &byId { name: messageId, in: query, schema: *string }
        - &byCorrelation { name: correlationId, in: query, schema: *string }
        - &wait { name: wait, in: query, description: Milliseconds, schema: &waitMs { type: integer, minimum: 0, maximum: 60000 } }
      responses: &ibmMessage
        "200": { description: Its text, headers: *id, content: { text/plain: {} } }
        "204": { description: There is none }
        default: *ibmError
    delete:
      summary: IBM's call to consume a text message
      parameters: [*token, *byId, *byCorrelation, *wait]
      responses: *ibmMessage

components:
  securitySchemes:
    basic: { type: http, scheme: basic }
  responses:
    Error:
      description: A refusal, with MQ's reason code. With status 503 it may work later.
      content:
        application/json:
          schema:
            type: object
            required: [error, reason, reason_name]
            properties: { error: *string, reason: &integer { type: integer }, reason_name: *stringOrNull }
    IbmError:
      description: A refusal in IBM's form
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error:
                type: array
                items: { type: object, properties: { type: *string, message: *string, completionCode: *integer, reasonCode: *integer } }
  schemas:
    Status:
      type: object
      required: [name, version, ready, role, dead_letter_queue, awaited_receipts, queues, routes, channels, clients, connected_clients, units, stalled_units]
      properties:
        name: *string
        version: *string
        ready: &boolean { type: boolean }
        role: { description: Of the user who asks, enum: [viewer, operator, administrator, null] }
        dead_letter_queue: *stringOrNull
        awaited_receipts: *count
        queues: { type: array, items: { $ref: "#/components/schemas/Queue" } }
        routes: { type: array, items: { $ref: "#/components/schemas/Route" } }
        channels: { type: array, items: { $ref: "#/components/schemas/Channel" } }
        clients: { description: The first of connected_clients, type: array, maxItems: 1000, items: { $ref: "#/components/schemas/Client" } }
        connected_clients: *count
        units: { description: The first of stalled_units, type: array, maxItems: 100, items: { $ref: "#/components/schemas/Unit" } }
        stalled_units: *count
    Queue:
      type: object
      required: [name, depth, max_depth, input_handles, output_handles]
      properties: { name: *string, depth: *count, max_depth: *count, input_handles: *count, output_handles: *count }
    Route:
      type: object
      required: [peer, direction, queue, state, forwarded, last_error]
      properties:
        peer: *string
        direction: { type: string, examples: [outbound, inbound, receipts, replies] }
        queue: *stringOrNull
        state: { type: string, examples: [connecting, running, holding, stuck] }
        forwarded: *count
        last_error: *stringOrNull
    Channel:
      type: object
      required: [name, type, partner, queue, state, messages, in_doubt, last_error]
      properties:
        name: *string
        type: { type: string, examples: [sender, receiver] }
        partner: *stringOrNull
        queue: *stringOrNull
        state: { type: string, examples: [inactive, binding, running, retrying, stopped] }
        messages: *count
        in_doubt: *count
        last_error: *stringOrNull
    Client:
      description: The open connections of one application, from one address and as one user
      type: object
      required: [protocol, address, user, application, connections, puts, gets, reads, writes]
      properties:
        protocol: { type: string, examples: [mq, openwire] }
        address: *string
        user: *string
        application: *string
        connections: *count
        puts: *count
        gets: *count
        reads: &queueNames { description: Queues that it has open, type: array, maxItems: 100, items: *string }
        writes: *queueNames
    Unit:
      type: object
      required: [queue, name, type, messages, state, text]
      properties:
        queue: *string
        name: *string
        type: { enum: [order, work] }
        messages: *count
        state: { type: string, examples: [unsettled, uncommitted, delayed, unselected, incomplete] }
        text: *string
    Item:
      description: A property, map entry or stream item. The value is text, so that numbers stay exact.
      type: object
      required: [value]
      properties: { name: *string, type: { type: string, default: string }, value: *string }
    Put:
      type: object
      additionalProperties: false
      required: [queue]
      properties:
        queue: *string
        text: *stringOrNull
        bytes: { type: [string, "null"], contentEncoding: base64 }
        properties: &items { type: array, items: { $ref: "#/components/schemas/Item" } }
        correlation_id: *stringOrNull
        reply_to: *stringOrNull
        reports: { type: array, items: { enum: [coa, cod] } }
        priority: { type: [integer, "null"], minimum: 0, maximum: 9, default: 4 }
        persistent: { type: [boolean, "null"], default: true }
        expiry_ms: { type: [integer, "null"], minimum: 1 }
    Get:
      type: object
      additionalProperties: false
      required: [queue]
      properties: { queue: *string, message_id: *stringOrNull, correlation_id: *stringOrNull, wait_ms: *waitMs, hold: *boolean }
    Browse:
      type: object
      additionalProperties: false
      required: [queue]
      properties:
        queue: *string
        message_id: *stringOrNull
        correlation_id: *stringOrNull
        count: { type: [integer, "null"], minimum: 1, maximum: 1000, default: 100 }
        cursor: *stringOrNull
    Message:
      type: object
      required: [message_id, priority, persistent, backout_count, properties, body_type]
      properties:
        message_id: *string
        correlation_id: *string
        priority: *integer
        persistent: *boolean
        backout_count: *count
        put_at: *time
        expires_at: *time
        reply_to: *string
        report: { type: object, required: [feedback, feedback_name], properties: { feedback: *integer, feedback_name: *stringOrNull } }
        dead_letter: &deadLetter { $ref: "#/components/schemas/DeadLetter" }
        jms_type: *string
        properties: *items
        body_type: { enum: [none, text, bytes, object, map, stream] }
        text: *string
        bytes: &base64 { type: string, contentEncoding: base64 }
        items: *items
        conversion_error: { type: string, description: Why the message is given as bytes }
    DeadLetter:
      description: Why a message was set aside, and where it was bound
      type: object
      required: [reason, reason_name, queue, manager]
      properties: { reason: *integer, reason_name: *stringOrNull, queue: *string, manager: *string }
    Inspected:
      description: The message has no bytes, and only the start of a long text. Length, ccsid and start are of its body.
      type: object
      required: [message, headers, damage, length, ccsid, start]
      properties:
        message: *message
        headers: { description: As an MQ client gets them, type: array, items: { $ref: "#/components/schemas/Header" } }
        damage: { description: Why a header cannot be read, type: [string, "null"] }
        length: *count
        ccsid: *integer
        start: *base64
    Header:
      type: object
      required: [name, fields]
      properties:
        name: { type: string, examples: [MQMD, MQRFH2, MQDLH] }
        fields:
          description: For people to read. One is usual if it has its default.
          type: array
          items: { type: object, required: [name, value, usual], properties: { name: *string, value: *string, usual: *boolean } }
    Event:
      type: object
      required: [at, message_id, correlation_id, report, event, queue, text]
      properties:
        at: *time
        message_id: *string
        correlation_id: *stringOrNull
        report: *stringOrNull
        event: { type: string, examples: [put, arrived, forwarded, confirmed, consumed, dead-lettered, waiting] }
        queue: *string
        text: *string
    Unconfirmed:
      type: object
      required: [message_id, put_at, queue, missing, last]
      properties: { message_id: *string, put_at: *time, queue: *string, missing: { type: array, items: *string }, last: *event }
    Letter:
      type: object
      required: [message_id, correlation_id, report, dead_letter, set_aside_at, set_aside_by, cause, remedy]
      properties:
        message_id: *string
        correlation_id: *stringOrNull
        report: *stringOrNull
        dead_letter: { oneOf: [*deadLetter, { type: "null" }] }
        set_aside_at: { type: [string, "null"], format: date-time }
        set_aside_by: *stringOrNull
        cause: *string
        remedy: *string
    Replay:
      description: Give all, or else any of the others, which must all hold
      type: object
      additionalProperties: false
      properties: { all: *boolean, reason: { type: [integer, "null"] }, queue: *stringOrNull, id: *stringOrNull }
    Result:
      type: object
      required: [line, ok, reason, message, objects]
      properties:
        line: *count
        ok: *boolean
        reason: { type: [integer, "null"] }
        message: *stringOrNull
        objects: { description: Attributes by MQSC keyword, type: array, items: { type: object } }
    IbmCommand:
      oneOf:
        - type: object
          required: [type, parameters]
          properties: { type: { const: runCommand }, parameters: { type: object, required: [command], properties: { command: *string } } }
        - type: object
          additionalProperties: false
          required: [type, command, qualifier]
          properties:
            type: { const: runCommandJSON }
            command: *string
            qualifier: *string
            name: *string
            parameters: { type: object }
            responseParameters: &strings { type: array, items: *string }
    IbmOutcome:
      type: object
      required: [commandResponse, overallCompletionCode, overallReasonCode]
      properties:
        commandResponse:
          type: array
          items:
            type: object
            required: [completionCode, reasonCode]
            properties: { completionCode: *integer, reasonCode: *integer, text: *strings, message: *strings, parameters: { type: object } }
        overallCompletionCode: *integer
        overallReasonCode: *integer
