package mqgate;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.ibm.mq.MQException;
import com.ibm.mq.MQMessage;
import com.ibm.mq.MQQueue;
import com.ibm.mq.MQQueueManager;
import com.ibm.mq.constants.CMQC;
import com.ibm.mq.constants.CMQCFC;
import com.ibm.mq.headers.pcf.PCFException;
import com.ibm.mq.headers.pcf.PCFMessage;
import com.ibm.mq.headers.pcf.PCFMessageAgent;
import java.util.List;
import java.util.stream.Stream;
import mqgate.support.Await;
import mqgate.support.Gateway;
import mqgate.support.Ports;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** IBM's PCF agent administers one gateway. Each test has objects of its own. */
class PcfTest {
    private static final String COMMAND_QUEUE = "SYSTEM.ADMIN.COMMAND.QUEUE";
    private static final String RIGHTS = """
            ALTER CHANNEL(DEV.APP.SVRCONN) CHLTYPE(SVRCONN) MCAUSER('mqm')
            DEFINE CHANNEL(CLERK) CHLTYPE(SVRCONN) MCAUSER('clerk')
            SET AUTHREC OBJTYPE(QMGR) PRINCIPAL('clerk') AUTHADD(CONNECT, INQ, DSP, SETID)
            SET AUTHREC OBJTYPE(QUEUE) PROFILE('SYSTEM.**') PRINCIPAL('clerk') AUTHADD(PUT, GET, INQ, DSP, SETID)
            SET AUTHREC OBJTYPE(QUEUE) PROFILE(DEV.QUEUE.1) PRINCIPAL('clerk') AUTHADD(DSP)
            """;

    private static Gateway gateway;
    private static MQQueueManager manager;
    private static PCFMessageAgent agent;

    @BeforeAll
    static void start() throws Exception {
        gateway = Gateway.start("", RIGHTS);
        manager = gateway.queueManager();
        agent = new PCFMessageAgent(Ports.HOST, gateway.port(), Gateway.CHANNEL);
        agent.setWaitInterval((int) Await.DEADLINE.toSeconds());
    }

    @AfterAll
    static void stop() throws Exception {
        try (Gateway stopping = gateway) {
            agent.disconnect();
            manager.disconnect();
            assertEquals(0, stopping.terminate());
        }
    }

    @Test
    void createsAQueueReadsItsDepthAndAltersClearsAndDeletesIt() throws Exception {
        PCFMessage create = local(CMQCFC.MQCMD_CREATE_Q, "orders.in", CMQC.MQIA_MAX_Q_DEPTH, 2,
                CMQC.MQCA_Q_DESC, "it's café");
        agent.send(create);
        assertRefused(CMQCFC.MQRCCF_OBJECT_ALREADY_EXISTS, create);
        MQQueue queue = manager.accessQueue("orders.in", CMQC.MQOO_OUTPUT);
        queue.put(new MQMessage());
        queue.put(new MQMessage());
        assertEquals(CMQC.MQRC_Q_FULL, assertThrows(MQException.class, () -> queue.put(new MQMessage())).reasonCode);
        PCFMessage shown = agent.send(request(CMQCFC.MQCMD_INQUIRE_Q, CMQC.MQCA_Q_NAME, "orders.in"))[0];
        assertEquals(2, shown.getIntParameterValue(CMQC.MQIA_CURRENT_Q_DEPTH));
        assertEquals(CMQC.MQQT_LOCAL, shown.getIntParameterValue(CMQC.MQIA_Q_TYPE));
        assertEquals("it's café", shown.getStringParameterValue(CMQC.MQCA_Q_DESC).trim());

        agent.send(local(CMQCFC.MQCMD_CHANGE_Q, "orders.in", CMQC.MQIA_MAX_Q_DEPTH, 3));
        queue.put(new MQMessage());
        PCFMessage status = request(CMQCFC.MQCMD_INQUIRE_Q_STATUS, CMQC.MQCA_Q_NAME, "orders.in");
        assertEquals(List.of(3, 1),
                numbers(agent.send(status)[0], CMQC.MQIA_CURRENT_Q_DEPTH, CMQC.MQIA_OPEN_OUTPUT_COUNT));

        PCFMessage clear = request(CMQCFC.MQCMD_CLEAR_Q, CMQC.MQCA_Q_NAME, "orders.in");
        PCFMessage delete = request(CMQCFC.MQCMD_DELETE_Q, CMQC.MQCA_Q_NAME, "orders.in");
        assertRefused(CMQCFC.MQRCCF_OBJECT_OPEN, clear);
        queue.close();
        assertRefused(CMQC.MQRC_Q_NOT_EMPTY, delete);
        agent.send(clear);
        assertEquals(0, agent.send(status)[0].getIntParameterValue(CMQC.MQIA_CURRENT_Q_DEPTH));
        agent.send(delete);
        assertRefused(CMQC.MQRC_UNKNOWN_OBJECT_NAME, status);
    }

    @Test
    void inquiresNamesAndPicksQueuesAndAttributes() throws Exception {
        agent.send(local(CMQCFC.MQCMD_CREATE_Q, "N.1", CMQC.MQIA_BACKOUT_THRESHOLD, 4,
                CMQC.MQIA_SHAREABILITY, CMQC.MQQA_NOT_SHAREABLE, CMQC.MQIA_HARDEN_GET_BACKOUT, 1));
        agent.send(request(CMQCFC.MQCMD_COPY_Q, CMQCFC.MQCACF_FROM_Q_NAME, "N.1", CMQCFC.MQCACF_TO_Q_NAME, "N.2",
                CMQC.MQIA_Q_TYPE, CMQC.MQQT_LOCAL, CMQC.MQIA_DEF_PERSISTENCE, CMQC.MQPER_PERSISTENT));
        agent.send(request(CMQCFC.MQCMD_CREATE_Q, CMQC.MQCA_Q_NAME, "N.3", CMQC.MQIA_Q_TYPE, CMQC.MQQT_ALIAS,
                CMQC.MQCA_BASE_Q_NAME, "N.1"));
        PCFMessage listed = agent.send(request(CMQCFC.MQCMD_INQUIRE_Q_NAMES, CMQC.MQCA_Q_NAME, "N.*"))[0];
        assertEquals(List.of("N.1", "N.2", "N.3"), names(listed, CMQCFC.MQCACF_Q_NAMES));
        assertArrayEquals(new int[] {CMQC.MQQT_LOCAL, CMQC.MQQT_LOCAL, CMQC.MQQT_ALIAS},
                listed.getIntListParameterValue(CMQCFC.MQIACF_Q_TYPES));
        assertEquals(List.of(),
                names(agent.send(local(CMQCFC.MQCMD_INQUIRE_Q_NAMES, "NONE*"))[0], CMQCFC.MQCACF_Q_NAMES));

        PCFMessage inquiry = local(CMQCFC.MQCMD_INQUIRE_Q, "N.*");
        inquiry.addParameter(CMQCFC.MQIACF_Q_ATTRS, new int[] {CMQC.MQIA_BACKOUT_THRESHOLD, CMQC.MQIA_SHAREABILITY});
        assertEquals(2, agent.send(inquiry).length);
        inquiry.addFilterParameter(CMQC.MQIA_DEF_PERSISTENCE, CMQCFC.MQCFOP_EQUAL, CMQC.MQPER_PERSISTENT);
        PCFMessage[] copies = agent.send(inquiry);
        assertEquals(1, copies.length);
        assertEquals("N.2", copies[0].getStringParameterValue(CMQC.MQCA_Q_NAME).trim());
        assertEquals(List.of(4, 0), numbers(copies[0], CMQC.MQIA_BACKOUT_THRESHOLD, CMQC.MQIA_SHAREABILITY));
        assertNull(copies[0].getParameter(CMQC.MQIA_MAX_Q_DEPTH));
    }

    @Test
    void administersATopic() throws Exception {
        agent.send(request(CMQCFC.MQCMD_CREATE_TOPIC, CMQC.MQCA_TOPIC_NAME, "PRICES",
                CMQC.MQCA_TOPIC_STRING, "prices/fruit"));
        manager.put(CMQC.MQOT_TOPIC, "PRICES", null, null, new MQMessage());
        agent.send(request(CMQCFC.MQCMD_CHANGE_TOPIC, CMQC.MQCA_TOPIC_NAME, "PRICES",
                CMQC.MQIA_INHIBIT_PUB, CMQC.MQTA_PUB_INHIBITED));
        assertEquals(CMQC.MQRC_PUT_INHIBITED, assertThrows(MQException.class,
                () -> manager.put(CMQC.MQOT_TOPIC, "PRICES", null, null, new MQMessage())).reasonCode);
        PCFMessage inquiry = request(CMQCFC.MQCMD_INQUIRE_TOPIC, CMQC.MQCA_TOPIC_NAME, "PRICES");
        PCFMessage shown = agent.send(inquiry)[0];
        assertEquals("prices/fruit", shown.getStringParameterValue(CMQC.MQCA_TOPIC_STRING));
        assertEquals(List.of(CMQC.MQTA_PUB_INHIBITED, CMQC.MQPRI_PRIORITY_AS_PARENT),
                numbers(shown, CMQC.MQIA_INHIBIT_PUB, CMQC.MQIA_DEF_PRIORITY));
        PCFMessage listed = agent.send(request(CMQCFC.MQCMD_INQUIRE_TOPIC_NAMES, CMQC.MQCA_TOPIC_NAME, "P*"))[0];
        assertEquals(List.of("PRICES"), names(listed, CMQCFC.MQCACF_TOPIC_NAMES));
        agent.send(request(CMQCFC.MQCMD_DELETE_TOPIC, CMQC.MQCA_TOPIC_NAME, "PRICES"));
        assertRefused(CMQC.MQRC_UNKNOWN_OBJECT_NAME, inquiry);
    }

    @Test
    void administersTheQueueManagerAndEscapesToMqscForAChannel() throws Exception {
        agent.send(request(CMQCFC.MQCMD_CHANGE_Q_MGR, CMQC.MQIA_MAX_UNCOMMITTED_MSGS, 77));
        PCFMessage shown = agent.send(request(CMQCFC.MQCMD_INQUIRE_Q_MGR))[0];
        assertEquals(Gateway.MANAGER, shown.getStringParameterValue(CMQC.MQCA_Q_MGR_NAME).trim());
        assertEquals(77, shown.getIntParameterValue(CMQC.MQIA_MAX_UNCOMMITTED_MSGS));

        // Without sharing, each connection needs a socket of its own.
        assertEquals("The channel is created.",
                escape("DEFINE CHANNEL(LATE) CHLTYPE(SVRCONN) MCAUSER('mqm') SHARECNV(1)"));
        MQQueueManager late = gateway.queueManager("LATE");
        escape("DELETE CHANNEL(LATE)");
        assertEquals(CMQC.MQRC_UNKNOWN_CHANNEL_NAME,
                assertThrows(MQException.class, () -> gateway.queueManager("LATE")).reasonCode);
        late.put("DEV.QUEUE.3", new MQMessage());
        late.disconnect();
    }

    @Test
    void aWrongRequestGetsAReason() {
        assertRefused(CMQCFC.MQRCCF_CFH_COMMAND_ERROR, request(CMQCFC.MQCMD_INQUIRE_NAMELIST));
        assertRefused(CMQCFC.MQRCCF_PARM_COUNT_TOO_SMALL, request(CMQCFC.MQCMD_CREATE_Q, CMQC.MQCA_Q_NAME, "W"));
        assertRefused(CMQCFC.MQRCCF_ATTR_VALUE_ERROR, local(CMQCFC.MQCMD_CREATE_Q, "W", CMQC.MQIA_INHIBIT_PUT, 5));
        assertRefused(CMQCFC.MQRCCF_CFIN_PARM_ID_ERROR, local(CMQCFC.MQCMD_CREATE_Q, "W", CMQC.MQIA_MAX_HANDLES, 1));
    }

    @Test
    void aCommandRunsAsItsConnectionsUserWhateverItsMessageClaims() throws Exception {
        MQQueueManager clerk = gateway.queueManager("CLERK");
        PCFMessageAgent limited = new PCFMessageAgent(clerk);
        PCFMessage listed = limited.send(request(CMQCFC.MQCMD_INQUIRE_Q_NAMES, CMQC.MQCA_Q_NAME, "DEV.*"))[0];
        assertEquals(List.of("DEV.QUEUE.1"), names(listed, CMQCFC.MQCACF_Q_NAMES));

        MQQueue replies = clerk.accessQueue("SYSTEM.DEFAULT.MODEL.QUEUE", CMQC.MQOO_INPUT_EXCLUSIVE);
        MQMessage claim = new MQMessage();
        request(CMQCFC.MQCMD_DELETE_Q, CMQC.MQCA_Q_NAME, "DEV.QUEUE.1").write(claim);
        claim.format = CMQC.MQFMT_ADMIN;
        claim.userId = "mqm";
        claim.replyToQueueName = replies.getName();
        clerk.accessQueue(COMMAND_QUEUE, CMQC.MQOO_OUTPUT | CMQC.MQOO_SET_IDENTITY_CONTEXT)
                .put(claim, WithMqi.putting(CMQC.MQPMO_SET_IDENTITY_CONTEXT));
        MQMessage reply = new MQMessage();
        reply.correlationId = claim.messageId;
        replies.get(reply, WithMqi.getting(CMQC.MQGMO_WAIT));
        assertEquals(CMQC.MQRC_NOT_AUTHORIZED, new PCFMessage(reply).getReason());
        gateway.awaitLog("DELETE QUEUE", "user \"clerk\" lacks the right dlt");
        limited.disconnect();
        clerk.disconnect();
    }

    /** Each parameter is an id, and then a number or a text. */
    private static PCFMessage request(int command, Object... parameters) {
        PCFMessage request = new PCFMessage(command);
        for (int at = 0; at < parameters.length; at += 2) {
            if (parameters[at + 1] instanceof String text) {
                request.addParameter((int) parameters[at], text);
            } else {
                request.addParameter((int) parameters[at], (int) parameters[at + 1]);
            }
        }
        return request;
    }

    private static PCFMessage local(int command, String name, Object... parameters) {
        Stream<Object> start = Stream.of(CMQC.MQCA_Q_NAME, name, CMQC.MQIA_Q_TYPE, CMQC.MQQT_LOCAL);
        return request(command, Stream.concat(start, Stream.of(parameters)).toArray());
    }

    private static String escape(String command) throws Exception {
        PCFMessage request = request(CMQCFC.MQCMD_ESCAPE, CMQCFC.MQIACF_ESCAPE_TYPE, CMQCFC.MQET_MQSC,
                CMQCFC.MQCACF_ESCAPE_TEXT, command);
        return agent.send(request)[0].getStringParameterValue(CMQCFC.MQCACF_ESCAPE_TEXT);
    }

    private static List<Object> numbers(PCFMessage reply, Integer... ids) {
        return Stream.of(ids).map(reply::getParameterValue).toList();
    }

    private static List<String> names(PCFMessage reply, int id) throws PCFException {
        return Stream.of(reply.getStringListParameterValue(id)).map(String::trim).toList();
    }

    private static void assertRefused(int reason, PCFMessage request) {
        assertEquals(reason, assertThrows(PCFException.class, () -> agent.send(request)).reasonCode);
    }
}
