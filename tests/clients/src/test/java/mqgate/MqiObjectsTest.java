package mqgate;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.MQException;
import com.ibm.mq.MQPutMessageOptions;
import com.ibm.mq.MQQueue;
import com.ibm.mq.MQQueueManager;
import com.ibm.mq.constants.CMQC;
import java.util.List;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import mqgate.support.Await;
import mqgate.support.Threads;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** MQOPEN, MQCLOSE, MQINQ and MQSET on queues, models and aliases. */
class MqiObjectsTest extends WithMqi {
    @Override
    String objects() {
        return """
                DEFINE QLOCAL(TUNED) MAXDEPTH(7) MAXMSGL(900) DESCR('Tuned by hand') BOTHRESH(3) BOQNAME(DEV.QUEUE.2) +
                    DEFSOPT(EXCL) DEFPRTY(6)
                DEFINE QLOCAL(SOLITARY) NOSHARE
                DEFINE QLOCAL(CLOSED) PUT(DISABLED) GET(DISABLED)
                DEFINE QMODEL(TEMPORARY) DEFTYPE(TEMPDYN) MAXDEPTH(9)
                DEFINE QMODEL(PERMANENT) DEFTYPE(PERMDYN) DEFPSIST(YES)
                DEFINE QALIAS(ALIAS) TARGET(DEV.QUEUE.1) DEFPRTY(8)
                DEFINE QALIAS(TO.NOTHING) TARGET(MISSING)
                DEFINE QALIAS(TO.ALIAS) TARGET(ALIAS)
                DEFINE QALIAS(TO.MODEL) TARGET(TEMPORARY)
                """;
    }

    private record Bad(int reason, String name, int options) {
    }

    @Test
    void aBadOpenHasItsReason() {
        assertAll(Stream.of(new Bad(2085, "MISSING", OUTPUT), new Bad(2085, "dev.queue.1", OUTPUT),
                new Bad(2082, "TO.NOTHING", OUTPUT), new Bad(2001, "TO.ALIAS", OUTPUT),
                new Bad(2001, "TO.MODEL", INPUT), new Bad(2046, QUEUE, CMQC.MQOO_FAIL_IF_QUIESCING),
                new Bad(2046, QUEUE, INPUT | CMQC.MQOO_INPUT_EXCLUSIVE), new Bad(2046, QUEUE, OUTPUT | 0x40000000))
                .map(bad -> () -> assertReason(bad.reason, () -> manager.accessQueue(bad.name, bad.options))));
        assertReason(2087, () -> manager.accessQueue(QUEUE, OUTPUT, "ELSEWHERE", null, null));
    }

    @Test
    @Tag("core")
    void exclusiveInputAdmitsNoOtherInput() throws Exception {
        MQQueueManager other = anotherManager();
        MQQueue shared = manager.accessQueue(QUEUE, INPUT);
        assertReason(2042, () -> other.accessQueue(QUEUE, CMQC.MQOO_INPUT_EXCLUSIVE));
        shared.close();
        other.accessQueue(QUEUE, CMQC.MQOO_INPUT_EXCLUSIVE);
        assertReason(2042, () -> manager.accessQueue("ALIAS", INPUT));
        manager.accessQueue(QUEUE, OUTPUT | CMQC.MQOO_BROWSE);
        other.accessQueue("TUNED", CMQC.MQOO_INPUT_AS_Q_DEF);
        other.accessQueue("SOLITARY", INPUT);
        for (String name : List.of("TUNED", "SOLITARY")) {
            assertReason(2042, () -> manager.accessQueue(name, INPUT));
        }
        other.disconnect();
        assertEquals(1, open(QUEUE).getOpenInputCount());
    }

    @Test
    @Tag("core")
    void attributesCanBeInquired() throws Exception {
        MQQueue queue = open("TUNED");
        put(queue, "a", "b");
        int[] integers = new int[3];
        byte[] characters = new byte[48];
        queue.inquire(new int[] {CMQC.MQIA_BACKOUT_THRESHOLD, CMQC.MQCA_BACKOUT_REQ_Q_NAME, CMQC.MQIA_DEF_PRIORITY,
            CMQC.MQIA_Q_TYPE}, integers, characters);
        assertArrayEquals(new int[] {3, 6, CMQC.MQQT_LOCAL}, integers);
        assertEquals(OTHER_QUEUE, new String(characters, UTF_8).trim());
        assertEquals(List.of(2, 7, 900, 1, 1, CMQC.MQQDT_PREDEFINED, 1, 0, "Tuned by hand"),
                List.of(queue.getCurrentDepth(), queue.getMaximumDepth(), queue.getMaximumMessageLength(),
                        queue.getOpenInputCount(), queue.getOpenOutputCount(), queue.getDefinitionType(),
                        queue.getShareability(), queue.getTriggerControl(), queue.getDescription().trim()));
        assertEquals(List.of(9, 4_194_304, CMQC.MQSP_AVAILABLE, "TESTS"), List.of(manager.getMaximumPriority(),
                manager.getMaximumMessageLength(), manager.getSyncpointAvailability(),
                manager.getDescription().trim()));
        assertReason(2067, () -> queue.inquire(new int[] {CMQC.MQIA_COMMAND_LEVEL}, new int[1], new byte[0]));
        assertReason(2038, () -> manager.accessQueue(QUEUE, OUTPUT).getCurrentDepth());
    }

    @Test
    void onlyInhibitionsCanBeSet() throws Exception {
        assertReason(2040, () -> manager.accessQueue(QUEUE, OUTPUT).setInhibitPut(1));
        assertReason(2020, () -> open(QUEUE).setInhibitPut(2));
        assertReason(2067, () -> open(QUEUE).setTriggerControl(CMQC.MQTC_ON));
    }

    @Test
    void anInhibitionEndsAWaitingGetAndOutlastsACrash() throws Exception {
        MQQueue waitedOn = anotherManager().accessQueue(QUEUE, INPUT);
        Future<?> waiting = Threads.inBackground(() -> {
            assertReason(2016, () -> next(waitedOn, CMQC.MQGMO_WAIT));
            return null;
        });
        open(QUEUE).setInhibitPut(CMQC.MQQA_PUT_INHIBITED);
        open(QUEUE).setInhibitGet(CMQC.MQQA_GET_INHIBITED);
        Await.result(waiting);
        crash();
        for (String name : List.of(QUEUE, "ALIAS", "CLOSED")) {
            MQQueue queue = open(name);
            assertReason(2051, () -> put(queue, "a"));
            assertReason(2016, () -> next(queue, 0));
            assertReason(2016, () -> next(queue, CMQC.MQGMO_BROWSE_FIRST));
        }
        MQQueue queue = open(QUEUE);
        assertReason(2016, () -> next(queue, CMQC.MQGMO_WAIT));
        queue.setInhibitPut(CMQC.MQQA_PUT_ALLOWED);
        assertEquals(List.of(0, 1), List.of(queue.getInhibitPut(), queue.getInhibitGet()));
        queue.setInhibitGet(CMQC.MQQA_GET_ALLOWED);
        put(queue, "b");
        assertEquals(List.of("b"), all(queue, 0));
    }

    @Test
    void anAliasHasItsOwnDefaultsAndInhibitions() throws Exception {
        MQQueue alias = open("ALIAS");
        MQPutMessageOptions options = putting(0);
        alias.put(text("a"), options);
        assertEquals(QUEUE, options.resolvedQueueName.trim());
        assertEquals(CMQC.MQQT_ALIAS, alias.getQueueType());
        assertWarning(2068, alias::getCurrentDepth);
        alias.setInhibitPut(CMQC.MQQA_PUT_INHIBITED);
        assertReason(2051, () -> put(alias, "b"));
        put(open(QUEUE), "c");
        assertEquals(8, get(alias, 0).priority);
        assertEquals(List.of("c"), all(alias, 0));
    }

    @Test
    @Tag("core")
    void aTemporaryQueueEndsWithItsCreatorsHandle() throws Exception {
        MQQueue made = dynamic("TEMPORARY", "REPLY.*");
        String name = made.getName().trim();
        assertTrue(name.matches("REPLY\\.[0-9A-F]{16}"), name);
        assertEquals(List.of(CMQC.MQQDT_TEMPORARY_DYNAMIC, 9),
                List.of(made.getDefinitionType(), made.getMaximumDepth()));
        MQQueue other = anotherManager().accessQueue(name, EVERY_USE);
        assertReason(2048, () -> other.put(text("a", message -> message.persistence = CMQC.MQPER_PERSISTENT)));
        put(other, "b", "c");
        assertEquals("b", next(made, 0));
        made.close();
        assertReason(2052, () -> put(other, "d"));
        assertReason(2052, () -> next(other, 0));
        assertReason(2085, () -> open(name));
    }

    @Test
    void aDynamicNameMustBeValidAndFree() {
        assertReason(2100, () -> dynamic("TEMPORARY", QUEUE));
        for (String name : List.of("A*B", "A B", "A".repeat(33) + "*")) {
            assertReason(2011, () -> dynamic("TEMPORARY", name));
        }
    }

    @Test
    void aPermanentQueueLastsUntilItIsDeleted() throws Exception {
        dynamic("TEMPORARY", "BRIEF");
        dynamic("PERMANENT", "EMPTY").close();
        put(dynamic("PERMANENT", "FULL"), "a", "b");
        crash();
        assertReason(2085, () -> open("BRIEF"));
        assertEquals("a", next(open("FULL"), 0));
        assertReason(2055, () -> close("FULL", CMQC.MQCO_DELETE));
        assertReason(2045, () -> close(QUEUE, CMQC.MQCO_DELETE));
        close("FULL", CMQC.MQCO_DELETE_PURGE);
        close("EMPTY", CMQC.MQCO_DELETE);
        crash();
        assertReason(2085, () -> open("EMPTY"));
        assertEquals(0, dynamic("PERMANENT", "FULL").getCurrentDepth());
    }

    private MQQueue dynamic(String model, String name) throws MQException {
        return manager.accessQueue(model, EVERY_USE, null, name, null);
    }

    private void close(String name, int options) throws MQException {
        MQQueue queue = open(name);
        queue.setCloseOptions(options);
        queue.close();
    }
}
