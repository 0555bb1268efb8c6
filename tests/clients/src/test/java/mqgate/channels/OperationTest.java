package mqgate.channels;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import mqgate.channels.Tripwire.Halt;
import mqgate.support.Await;
import mqgate.support.Child;
import mqgate.support.Gateway;
import mqgate.support.Ports;
import mqgate.support.Relay;
import mqgate.support.Relay.Direction;
import mqgate.support.Segment;
import org.junit.jupiter.api.Test;

class OperationTest extends WithPair {
    @Test
    void eitherEndStaysStoppedAcrossARestartUntilItIsStarted() throws Exception {
        join("", "");
        for (Node end : List.of(near, far)) {
            near.awaitStatus("OUT", "STATUS(RUNNING)", "RQMNAME(RECEIVER)");
            end.mqsc("STOP CHANNEL(OUT)");
            send("waits");
            end.disconnect();
            end.gateway.restart();
            end.awaitStatus("OUT", "STATUS(STOPPED)");
            near.awaitStatus("OUT", end == near ? "STATUS(STOPPED)" : "its channel is stopped");
            assertEquals(List.of(1, 0), List.of(near.depth(TRANSMISSION), far.depth(ORDERS)));
            end.mqsc("START CHANNEL(OUT)");
            assertArrive("waits");
        }
    }

    @Test
    void aPartnerWithAFreshStoreGetsNothingUntilEitherEndIsReset() throws Exception {
        join("", "");
        send("1", "2");
        assertArrive("1", "2");
        far.loseStore();
        near.gateway.awaitLog("sequence mismatch", "number 2", "number 0", "RESET CHANNEL");
        send("3");
        assertEquals(List.of(1, 0), List.of(near.depth(TRANSMISSION), far.depth(ORDERS)));
        near.mqsc("RESET CHANNEL(OUT) SEQNUM(500)");
        assertArrive("3");
        far.awaitStatus("OUT", "LSTSEQNO(500)", "RQMNAME(SENDER)");

        near.loseStore();
        send("4");
        near.gateway.awaitLog("sequence mismatch", "number 500");
        far.mqsc("RESET CHANNEL(OUT)");
        assertArrive("4");
    }

    @Test
    void anOperatorResolvesABatchThatThePartnerHasForgotten() throws Exception {
        try (Tripwire wire = new Tripwire(far.port())) {
            defineFar("", "");
            defineNear("", wire.port(), "");
            for (String action : List.of("BACKOUT", "COMMIT")) {
                send("settled");
                assertArrive("settled");
                wire.arm(Tripwire.CONFIRMATION_LOST);
                send("in doubt");
                Halt halt = wire.awaitHalt();
                far.loseStore();
                halt.cut();
                near.awaitStatus("OUT", "INDOUBT(YES)", "CURMSGS(1)", "sequence mismatch");
                assertTrue(near.command(1, "mqsc", "RESET CHANNEL(OUT)").contains("RESOLVE CHANNEL first"));
                near.command(0, "mqsc", "RESOLVE CHANNEL(OUT) ACTION(" + action + ")", "RESET CHANNEL(OUT)");
                assertArrive(action.equals("BACKOUT") ? new String[] {"in doubt"} : new String[0]);
            }
        }
    }

    @Test
    void theEndOfABatchThatComesLateOnAnOldConnectionIsNotCommitted() throws Exception {
        try (Tripwire wire = new Tripwire(far.port())) {
            defineFar("", "");
            defineNear("", wire.port(), "");
            wire.arm(new Tripwire.Step(Tripwire.Part.LAST_MESSAGE, 2));
            send("1", "2");
            Halt old = wire.awaitHalt();
            wire.arm(new Tripwire.Step(Tripwire.Part.FIRST_MESSAGE, 0));
            old.from().close();
            // The sender has now been told that the batch did not arrive.
            Halt current = wire.awaitHalt();
            try {
                old.pass();
            } catch (IOException fenced) {
                // The receiver has closed the old connection already.
            }
            Await.until("the old connection is closed", () -> old.to().isClosed());
            assertEquals(0, far.depth(ORDERS));
            current.cut();
            assertArrive("1", "2");
        }
    }

    @Test
    void heartbeatsKeepAnIdleChannelUpAndBothEndsNoticeASilentOne() throws Exception {
        try (Relay relay = Relay.to(far.port())) {
            defineFar("", "HBINT(1)");
            defineNear("", relay.port(), "HBINT(1)");
            Await.until("heartbeats are answered",
                    () -> Segment.recorded(relay, Direction.TO_CLIENT, Segment.HEARTBEAT).size() >= 2);
            assertEquals(1, relay.connections());
            relay.stall();
            send("meanwhile");
            near.gateway.awaitLog("OUT", "has been silent");
            far.gateway.awaitLog("OUT", "has been silent");
            relay.cut();
            relay.resume();
            assertArrive("meanwhile");
        }
    }

    @Test
    void aSenderStopsWhenItsRetriesAreUsedUp() throws Exception {
        defineNear("", far.port(), "\nALTER CHANNEL(OUT) CHLTYPE(SDR) SHORTRTY(1) LONGRTY(1) LONGTMR(0)");
        send("waits");
        near.awaitStatus("OUT", "STATUS(STOPPED)", "no receiver of this name");
        Await.until("three attempts are logged", () -> far.gateway.logLines("\"OUT\" is not defined").size() == 3);
        defineFar("", "");
        near.mqsc("START CHANNEL(OUT)");
        assertArrive("waits");
    }

    @Test
    void theEndsMustAgreeOnTheWrapValue() throws Exception {
        join("SEQWRAP(100)", "");
        near.awaitStatus("OUT", "STATUS(RETRYING)", "SEQWRAP");
        far.gateway.awaitLog("SEQWRAP is 999999999 here, and 100");
    }

    @Test
    void commandsShowChannelsAndSayWhatTheyCannotDo() throws Exception {
        join("BATCHSZ(7)", "");
        near.awaitStatus("OUT", "STATUS(RUNNING)");
        assertEquals("CHANNEL(OUT) CHLTYPE(SDR)\n   BATCHSZ(7)\n   XMITQ(RECEIVER)\n",
                near.mqsc("dis chl(*) chltype(sdr) xmitq batchsz"));
        assertEquals("{\"line\":1,\"ok\":true,\"reason\":null,\"message\":null,\"objects\":[{\"CHANNEL\":\"BACK\","
                + "\"CHLTYPE\":\"RCVR\",\"MRRTY\":10}]}\n", near.command(0, "mqsc", "--json", "DIS CHL(B*) MRRTY"));
        assertTrue(near.command(0, "status").matches("(?s).*\nOUT +sender +RECEIVER +running.*"));

        String failures = near.command(1, "mqsc", "DELETE CHL(OUT)", "STOP CHANNEL(NONE)", "DIS CHL(", "DIS CHS(OUT)",
                "RESET CHANNEL(OUT) SEQNUM(0)", "STOP CHANNEL(OUT) QMNAME(X)", "RESOLVE CHANNEL(OUT) ACTION(COMMIT)");
        for (String expected : List.of("line 1: DELETE of a sender", "line 2: channel \"NONE\" is not defined",
                "line 3: this parenthesis", "STATUS(RUNNING)", "line 5: SEQNUM", "line 6: QMNAME",
                "line 7: the channel has no batch in doubt", "6 of 7 commands failed")) {
            assertTrue(failures.contains(expected), expected + " is not in " + failures);
        }

        Files.writeString(near.gateway.directory().resolve("stop"), "\uFEFF* Comment\r\nSTOP +\r\n CHANNEL(OUT)\r\n");
        assertEquals("The channel is stopped.\n", Child.run(near.gateway.directory(), List.of("sh", "-c",
                "\"$0\" mqsc --url $1 < stop", Gateway.binary().toString(),
                Ports.HOST + ":" + near.gateway.httpPort())));
    }
}
