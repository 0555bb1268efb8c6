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
        default: { $ref: "#/components/responses/Error" }
  /console/{file}:
    get:
      summary: A file of the console. Their names are not part of the API.
      security: []
      parameters: [{ name: file, in: path, required: true, schema: { type: string } }]
      responses:
        "200": { description: The file, content: { "*/*": {} } }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/openapi.yaml:
    get:
      summary: This description
      security: []
      responses:
        "200": { description: The description, content: { application/yaml: {} } }
        default: { $ref: "#/components/responses/Error" }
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
        "503": { $ref: "#/components/responses/Error" }
  /metrics:
    get:
      summary: Metrics for Prometheus, as far as the user may see them
      responses:
        "200": { description: "In the text format, version 0.0.4", content: { text/plain: {} } }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/status:
    get:
      summary: Queues, clients, routes, channels and blocked units, as far as the user may see them
      responses:
        "200":
          description: The status
          content: { application/json: { schema: { $ref: "#/components/schemas/Status" } } }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/put:
    post:
      summary: Puts one message
      parameters:
        - { name: traceparent, in: header, description: It becomes a property, schema: { type: string } }
        - { name: tracestate, in: header, description: It becomes a property, schema: { type: string } }
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/Put" } } } }
      responses:
        "200":
          description: It is committed
          content:
            application/json:
              schema: { type: object, required: [message_id], properties: { message_id: { type: string } } }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/get:
    post:
      summary: Consumes one message, or holds it until it is settled
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/Get" } } } }
      responses:
        "200":
          description: The message, or null if there is none
          headers:
            traceparent: { description: The property of this name, schema: { type: string } }
            tracestate: { description: The property of this name, schema: { type: string } }
          content:
            application/json:
              schema:
                type: object
                required: [message]
                properties:
                  message: { oneOf: [{ $ref: "#/components/schemas/Message" }, { type: "null" }] }
                  hold_id: { type: string }
        default: { $ref: "#/components/responses/Error" }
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
              properties: { hold_id: { type: string }, outcome: { enum: [consumed, released] } }
      responses:
        "200": { description: It is done, content: { application/json: { schema: { type: object, properties: {} } } } }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/browse:
    post:
      summary: Reads messages and leaves them on their queue
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/Browse" } } } }
      responses:
        "200":
          description: A page, which may be short. Only an empty one is the last, and has no cursor.
          content:
            application/json:
              schema:
                type: object
                required: [messages, cursor]
                properties:
                  messages: { type: array, items: { $ref: "#/components/schemas/Message" } }
                  cursor: { type: [string, "null"] }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/inspect:
    post:
      summary: Browses, giving each message's decoded headers and the first 64 KiB of its body
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/Browse" } } } }
      responses:
        "200":
          description: A page, as for browse
          content:
            application/json:
              schema:
                type: object
                required: [messages, cursor]
                properties:
                  messages: { type: array, items: { $ref: "#/components/schemas/Inspected" } }
                  cursor: { type: [string, "null"] }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/trace:
    post:
      summary: The history of the messages with a message id or correlation id, and of their reports
      requestBody:
        required: true
        content:
          application/json:
            schema: { type: object, additionalProperties: false, required: [id], properties: { id: { type: string } } }
      responses:
        "200":
          description: The events, oldest first, and how many earlier ones did not fit
          content:
            application/json:
              schema:
                type: object
                required: [events, omitted]
                properties:
                  events: { type: array, items: { $ref: "#/components/schemas/Event" } }
                  omitted: { type: integer, minimum: 0 }
        default: { $ref: "#/components/responses/Error" }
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
                properties:
                  messages: { type: array, items: { $ref: "#/components/schemas/Unconfirmed" } }
                  omitted: { type: integer, minimum: 0 }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/dlq/list:
    post:
      summary: Explains the dead letters
      requestBody:
        required: true
        content:
          application/json:
            schema: { type: object, additionalProperties: false, properties: { cursor: { type: [string, "null"] } } }
      responses:
        "200":
          description: A page, as for browse
          content:
            application/json:
              schema:
                type: object
                required: [letters, cursor]
                properties:
                  letters: { type: array, items: { $ref: "#/components/schemas/Letter" } }
                  cursor: { type: [string, "null"] }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/dlq/replay:
    post:
      summary: Puts dead letters where they were bound, in one transaction
      requestBody: { required: true, content: { application/json: { schema: { $ref: "#/components/schemas/Replay" } } } }
      responses:
        "200":
          description: It is committed. Messages without a dead-letter header are left.
          content:
            application/json:
              schema:
                type: object
                required: [replayed, without_header]
                properties: { replayed: { type: integer, minimum: 0 }, without_header: { type: integer, minimum: 0 } }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/mqsc:
    post:
      summary: Runs MQSC commands. One that fails does not stop the later ones.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [script]
              properties: { script: { type: string } }
      responses:
        "200":
          description: A result for each command
          content:
            application/json:
              schema:
                type: object
                required: [results]
                properties: { results: { type: array, items: { $ref: "#/components/schemas/Result" } } }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/reset:
    post:
      summary: In dev mode, discards all messages, and the stubs and faults that were added
      requestBody:
        required: true
        content: { application/json: { schema: { type: object, additionalProperties: false } } }
      responses:
        "200":
          description: Messages that a transaction or a consumer holds remain
          content:
            application/json:
              schema:
                type: object
                required: [removed, remaining]
                properties: { removed: { type: integer, minimum: 0 }, remaining: { type: integer, minimum: 0 } }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/faults:
    post:
      summary: In dev mode, adds a fault, with the keys of `[[faults]]`
      requestBody: { required: true, content: { application/json: { schema: { type: object, required: [call] } } } }
      responses:
        "200": { description: It is done, content: { application/json: { schema: { type: object, properties: {} } } } }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/stubs:
    post:
      summary: In dev mode, adds a stub, with the keys of `[[stubs]]`
      requestBody: { required: true, content: { application/json: { schema: { type: object, required: [queue] } } } }
      responses:
        "200": { description: It is done, content: { application/json: { schema: { type: object, properties: {} } } } }
        default: { $ref: "#/components/responses/Error" }
  /api/v1/clock:
    post:
      summary: In dev mode, moves the gateway's clock ahead
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [advance_ms]
              properties: { advance_ms: { type: integer, minimum: 0 } }
      responses:
        "200":
          description: All that has become due has happened
          content:
            application/json:
              schema: { type: object, required: [now], properties: { now: { type: string, format: date-time } } }
        default: { $ref: "#/components/responses/Error" }
  /ibmmq/rest/{version}/admin/action/qmgr/{manager}/mqsc:
    parameters:
      - { name: version, in: path, required: true, schema: { enum: [v1, v2, v3] } }
      - { name: manager, in: path, required: true, schema: { type: string } }
    post:
      summary: IBM's call for one MQSC command
      parameters:
        - { name: ibm-mq-rest-csrf-token, in: header, required: true, description: Any value, schema: { type: string } }
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/IbmCommand" } } }
      responses:
        "200":
          description: The outcome, also of a command that fails
          content: { application/json: { schema: { $ref: "#/components/schemas/IbmOutcome" } } }
        default: { $ref: "#/components/responses/IbmError" }
  /ibmmq/rest/{version}/messaging/qmgr/{manager}/queue/{queue}/message:
    parameters:
      - { name: version, in: path, required: true, schema: { enum: [v1, v2, v3] } }
      - { name: manager, in: path, required: true, schema: { type: string } }
      - { name: queue, in: path, required: true, schema: { type: string } }
    post:
      summary: IBM's call to put a text message
      parameters:
        - { name: ibm-mq-rest-csrf-token, in: header, required: true, description: Any value, schema: { type: string } }
        - { name: ibm-mq-md-correlationId, in: header, schema: { type: string } }
        - { name: ibm-mq-md-persistence, in: header, schema: { enum: [persistent, nonPersistent] } }
        - { name: ibm-mq-md-expiry, in: header, description: "Milliseconds or `unlimited`", schema: { type: string } }
        - { name: ibm-mq-md-replyTo, in: header, description: "`queue` or `queue@manager`", schema: { type: string } }
        - { name: ibm-mq-md-priority, in: header, description: "0 to 9 or `asDestination`", schema: { type: string } }
        - { name: ibm-mq-usr, in: header, description: "A property, such as `n;5;integer`", schema: { type: string } }
        - { name: traceparent, in: header, description: It becomes a property, schema: { type: string } }
        - { name: tracestate, in: header, description: It becomes a property, schema: { type: string } }
      requestBody: { content: { text/plain: {}, text/html: {}, text/xml: {}, application/json: {}, application/xml: {} } }
      responses:
        "201": { description: It is put, headers: { ibm-mq-md-messageId: { required: true, schema: { type: string } } } }
        default: { $ref: "#/components/responses/IbmError" }
    get:
      summary: IBM's call to browse a text message
      parameters:
        - { name: messageId, in: query, schema: { type: string } }
        - { name: correlationId, in: query, schema: { type: string } }
        - { name: wait, in: query, description: Milliseconds, schema: { type: integer, minimum: 0, maximum: 60000 } }
      responses:
        "200":
          description: Its text
          headers:
            ibm-mq-md-messageId: { required: true, schema: { type: string } }
            traceparent: { description: The property of this name, schema: { type: string } }
            tracestate: { description: The property of this name, schema: { type: string } }
          content: { text/plain: {} }
        "204": { description: There is none }
        default: { $ref: "#/components/responses/IbmError" }
    delete:
      summary: IBM's call to consume a text message
      parameters:
        - { name: ibm-mq-rest-csrf-token, in: header, required: true, description: Any value, schema: { type: string } }
        - { name: messageId, in: query, schema: { type: string } }
        - { name: correlationId, in: query, schema: { type: string } }
        - { name: wait, in: query, description: Milliseconds, schema: { type: integer, minimum: 0, maximum: 60000 } }
      responses:
        "200":
          description: Its text
          headers:
            ibm-mq-md-messageId: { required: true, schema: { type: string } }
            traceparent: { description: The property of this name, schema: { type: string } }
            tracestate: { description: The property of this name, schema: { type: string } }
          content: { text/plain: {} }
        "204": { description: There is none }
        default: { $ref: "#/components/responses/IbmError" }
