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
            properties: { error: { type: string }, reason: { type: integer }, reason_name: { type: [string, "null"] } }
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
                items:
                  type: object
                  properties:
                    type: { type: string }
                    message: { type: string }
                    completionCode: { type: integer }
                    reasonCode: { type: integer }
  schemas:
    Status:
      type: object
      required: [name, version, ready, role, dead_letter_queue, awaited_receipts, queues, routes, channels, clients, connected_clients, units, stalled_units, members]
      properties:
        name: { type: string }
        version: { type: string }
        ready: { type: boolean }
        role: { description: Of the user who asks, enum: [viewer, operator, administrator, null] }
        dead_letter_queue: { type: [string, "null"] }
        awaited_receipts: { type: integer, minimum: 0 }
        queues: { type: array, items: { $ref: "#/components/schemas/Queue" } }
        routes: { type: array, items: { $ref: "#/components/schemas/Route" } }
        channels: { type: array, items: { $ref: "#/components/schemas/Channel" } }
        clients:
          description: The first of connected_clients
          type: array
          maxItems: 1000
          items: { $ref: "#/components/schemas/Client" }
        connected_clients: { type: integer, minimum: 0 }
        units:
          description: The first of stalled_units
          type: array
          maxItems: 100
          items: { $ref: "#/components/schemas/Unit" }
        stalled_units: { type: integer, minimum: 0 }
        members:
          description: Empty without a cluster. All else in the status is about this member alone.
          type: array
          items: { $ref: "#/components/schemas/Member" }
    Member:
      type: object
      required: [name, this_one, late, bridges, depths, consumed]
      properties:
        name: { type: string }
        this_one: { type: boolean }
        late: { description: It has not renewed its lease on time, type: boolean }
        bridges: { description: It runs the routes and message channels, type: boolean }
        depths: { description: By queue, type: object, additionalProperties: { type: integer, minimum: 1 } }
        consumed: { description: The queues that have consumers there, type: array, items: { type: string } }
    Queue:
      type: object
      required: [name, depth, max_depth, input_handles, output_handles, arrived, removed, oldest_age_seconds]
      properties:
        name: { type: string }
        depth: { type: integer, minimum: 0 }
        max_depth: { type: integer, minimum: 0 }
        input_handles: { type: integer, minimum: 0 }
        output_handles: { type: integer, minimum: 0 }
        arrived: { description: "Since the gateway started, with those that it found", type: integer, minimum: 0 }
        removed: { description: "Since the gateway started, for any cause", type: integer, minimum: 0 }
        oldest_age_seconds: { description: Null if no message is due, type: [integer, "null"], minimum: 0 }
    Route:
      type: object
      required: [peer, direction, queue, state, forwarded, last_error]
      properties:
        peer: { type: string }
        direction: { type: string, examples: [outbound, inbound, receipts, replies] }
        queue: { type: [string, "null"] }
        state: { type: string, examples: [connecting, running, holding, stuck, standby] }
        forwarded: { type: integer, minimum: 0 }
        last_error: { type: [string, "null"] }
    Channel:
      type: object
      required: [name, type, partner, queue, state, messages, in_doubt, last_error]
      properties:
        name: { type: string }
        type: { type: string, examples: [sender, receiver] }
        partner: { type: [string, "null"] }
        queue: { type: [string, "null"] }
        state: { type: string, examples: [inactive, binding, running, retrying, stopped] }
        messages: { type: integer, minimum: 0 }
        in_doubt: { type: integer, minimum: 0 }
        last_error: { type: [string, "null"] }
    Client:
      description: The open connections of one application, from one address and as one user
      type: object
      required: [protocol, address, user, application, connections, puts, gets, reads, writes]
      properties:
        protocol: { type: string, examples: [mq, openwire] }
        address: { type: string }
        user: { type: string }
        application: { type: string }
        connections: { type: integer, minimum: 0 }
        puts: { type: integer, minimum: 0 }
        gets: { type: integer, minimum: 0 }
        reads: { description: Queues that it has open, type: array, maxItems: 100, items: { type: string } }
        writes: { description: Queues that it has open, type: array, maxItems: 100, items: { type: string } }
    Unit:
      type: object
      required: [queue, name, type, messages, state, text]
      properties:
        queue: { type: string }
        name: { type: string }
        type: { enum: [order, work] }
        messages: { type: integer, minimum: 0 }
        state: { type: string, examples: [unsettled, uncommitted, delayed, unselected, incomplete] }
        text: { type: string }
    Item:
      description: A property, map entry or stream item. The value is text, so that numbers stay exact.
      type: object
      required: [value]
      properties: { name: { type: string }, type: { type: string, default: string }, value: { type: string } }
    Put:
      type: object
      additionalProperties: false
      required: [queue]
      properties:
        queue: { type: string }
        text: { type: [string, "null"] }
        bytes: { type: [string, "null"], contentEncoding: base64 }
        properties: { type: array, items: { $ref: "#/components/schemas/Item" } }
        correlation_id: { type: [string, "null"] }
        reply_to: { type: [string, "null"] }
        reports: { type: array, items: { enum: [coa, cod] } }
        priority: { type: [integer, "null"], minimum: 0, maximum: 9, default: 4 }
        persistent: { type: [boolean, "null"], default: true }
        expiry_ms: { type: [integer, "null"], minimum: 1 }
    Get:
      type: object
      additionalProperties: false
      required: [queue]
      properties:
        queue: { type: string }
        message_id: { type: [string, "null"] }
        correlation_id: { type: [string, "null"] }
        wait_ms: { type: integer, minimum: 0, maximum: 60000 }
        hold: { type: boolean }
    Browse:
      type: object
      additionalProperties: false
      required: [queue]
      properties:
        queue: { type: string }
        message_id: { type: [string, "null"] }
        correlation_id: { type: [string, "null"] }
        count: { type: [integer, "null"], minimum: 1, maximum: 1000, default: 100 }
        cursor: { type: [string, "null"] }
    Message:
      type: object
      required: [message_id, priority, persistent, backout_count, properties, body_type]
      properties:
        message_id: { type: string }
        correlation_id: { type: string }
        priority: { type: integer }
        persistent: { type: boolean }
        backout_count: { type: integer, minimum: 0 }
        put_at: { type: string, format: date-time }
        expires_at: { type: string, format: date-time }
        reply_to: { type: string }
        report:
          type: object
          required: [feedback, feedback_name]
          properties: { feedback: { type: integer }, feedback_name: { type: [string, "null"] } }
        dead_letter: { $ref: "#/components/schemas/DeadLetter" }
        jms_type: { type: string }
        properties: { type: array, items: { $ref: "#/components/schemas/Item" } }
        body_type: { enum: [none, text, bytes, object, map, stream] }
        text: { type: string }
        bytes: { type: string, contentEncoding: base64 }
        items: { type: array, items: { $ref: "#/components/schemas/Item" } }
        conversion_error: { type: string, description: Why the message is given as bytes }
    DeadLetter:
      description: Why a message was set aside, and where it was bound
      type: object
      required: [reason, reason_name, queue, manager]
      properties:
        reason: { type: integer }
        reason_name: { type: [string, "null"] }
        queue: { type: string }
        manager: { type: string }
    Inspected:
      description: The message has no bytes, and only the start of a long text. Length, ccsid and start are of its body.
      type: object
      required: [message, headers, damage, length, ccsid, start]
      properties:
        message: { $ref: "#/components/schemas/Message" }
        headers: { description: As an MQ client gets them, type: array, items: { $ref: "#/components/schemas/Header" } }
        damage: { description: Why a header cannot be read, type: [string, "null"] }
        length: { type: integer, minimum: 0 }
        ccsid: { type: integer }
        start: { type: string, contentEncoding: base64 }
    Header:
      type: object
      required: [name, fields]
      properties:
        name: { type: string, examples: [MQMD, MQRFH2, MQDLH] }
        fields:
          description: For people to read. One is usual if it has its default.
          type: array
          items:
            type: object
            required: [name, value, usual]
            properties: { name: { type: string }, value: { type: string }, usual: { type: boolean } }
    Event:
      type: object
      required: [at, message_id, correlation_id, report, event, queue, text]
      properties:
        at: { type: string, format: date-time }
        message_id: { type: string }
        correlation_id: { type: [string, "null"] }
        report: { type: [string, "null"] }
        event: { type: string, examples: [put, arrived, forwarded, confirmed, consumed, dead-lettered, waiting] }
        queue: { type: string }
        text: { type: string }
    Unconfirmed:
      type: object
      required: [message_id, put_at, queue, missing, last]
      properties:
        message_id: { type: string }
        put_at: { type: string, format: date-time }
        queue: { type: string }
        missing: { type: array, items: { type: string } }
        last: { $ref: "#/components/schemas/Event" }
    Letter:
      type: object
      required: [message_id, correlation_id, report, dead_letter, set_aside_at, set_aside_by, cause, remedy]
      properties:
        message_id: { type: string }
        correlation_id: { type: [string, "null"] }
        report: { type: [string, "null"] }
        dead_letter: { oneOf: [{ $ref: "#/components/schemas/DeadLetter" }, { type: "null" }] }
        set_aside_at: { type: [string, "null"], format: date-time }
        set_aside_by: { type: [string, "null"] }
        cause: { type: string }
        remedy: { type: string }
    Replay:
      description: Give all, or else any of the others, which must all hold
      type: object
      additionalProperties: false
      properties:
        all: { type: boolean }
        reason: { type: [integer, "null"] }
        queue: { type: [string, "null"] }
        id: { type: [string, "null"] }
    Result:
      type: object
      required: [line, ok, reason, message, objects]
      properties:
        line: { type: integer, minimum: 0 }
        ok: { type: boolean }
        reason: { type: [integer, "null"] }
        message: { type: [string, "null"] }
        objects: { description: Attributes by MQSC keyword, type: array, items: { type: object } }
    IbmCommand:
      oneOf:
        - type: object
          required: [type, parameters]
          properties:
            type: { const: runCommand }
            parameters: { type: object, required: [command], properties: { command: { type: string } } }
        - type: object
          additionalProperties: false
          required: [type, command, qualifier]
          properties:
            type: { const: runCommandJSON }
            command: { type: string }
            qualifier: { type: string }
            name: { type: string }
            parameters: { type: object }
            responseParameters: { type: array, items: { type: string } }
    IbmOutcome:
      type: object
      required: [commandResponse, overallCompletionCode, overallReasonCode]
      properties:
        commandResponse:
          type: array
          items:
            type: object
            required: [completionCode, reasonCode]
            properties:
              completionCode: { type: integer }
              reasonCode: { type: integer }
              text: { type: array, items: { type: string } }
              message: { type: array, items: { type: string } }
              parameters: { type: object }
        overallCompletionCode: { type: integer }
        overallReasonCode: { type: integer }
