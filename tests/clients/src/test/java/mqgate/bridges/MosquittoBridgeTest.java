package mqgate.bridges;

import static org.junit.jupiter.api.Assertions.assertEquals;

import com.ibm.mq.constants.CMQC;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import mqgate.bridges.Bridge.DeadLetter;
import mqgate.support.Await;
import mqgate.support.Gateway.Syncs;
import mqgate.support.Jms;
import mqgate.support.Relay.Direction;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class MosquittoBridgeTest extends BridgeContract<MosquittoPeer> {
    @Override
    MosquittoPeer newPeer() throws IOException {
        return new MosquittoPeer();
    }

    @Override
    Map<String, Object> unsendable() {
        return Map.of("note", "x".repeat(65_536));
    }

    @Test
    void aScenarioGoesThroughTheBroker() {
        assertEquals("ok      mqtt.scenario\nPassed: 1 of 1.\n", peer.runScenario("mqtt.scenario", "hub"));
    }

    @Test
    void bothDirectionsResumeAfterTheBrokerRestarts() throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer)) {
            peer.disconnect();
            peer.broker.stop();
            List<String> ids = bridge.send(5, Map.of());
            assertEquals(List.of(), bridge.reports.coas());

            bridge.relay.refuse();
            peer.broker.restart();
            peer.connect();
            peer.publish(peer.source + "/till/1", Letter.of("while away", Map.of()));
            bridge.relay.resume();
            assertEquals("while away", Jms.receive(bridge.session, "IN").getBody(String.class));
            assertEquals(numbers(5), texts(peer.take(5)));
            bridge.reports.await(5, 0);
            assertEquals(ids, bridge.reports.coas());
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void oneKeyArrivesWholeAndInOrderAcrossACutOrARestart(boolean restarts) throws Exception {
        peer.listen();
        try (Bridge bridge = new Bridge(peer)) {
            bridge.gateway.awaitLog("a route is running", "Receipts");
            bridge.relay.stall();
            List<String> ids = bridge.send(50, Map.of("JMSXGroupID", "one"));
            Future<Void> deafened = bridge.relay.after(8000, Direction.TO_SERVER,
                    () -> bridge.relay.swallow(Direction.TO_CLIENT));
            bridge.relay.resume();
            Await.result(deafened);
            if (restarts) {
                bridge.restart("IN", Syncs.NORMAL);
            }
            bridge.relay.cut();

            Map<String, String> firsts = new LinkedHashMap<>();
            while (firsts.size() < ids.size()) {
                Letter letter = peer.take();
                String id = letter.header("mq_delivery_id");
                assertEquals(id, firsts.computeIfAbsent(letter.messageId(), first -> id));
            }
            assertEquals(ids, List.copyOf(firsts.keySet()));
            bridge.reports.await(ids.size(), 0);
            assertEquals(ids, bridge.reports.coas());
            bridge.awaitEmpty();
        }
    }

    @Test
    void aRetainedMessageIsNotTakenInAtASubscribe() throws Exception {
        peer.publish(peer.source, Letter.of("retained", Map.of()), true);
        try (Bridge bridge = new Bridge(peer)) {
            peer.publish(peer.source, Letter.of("new", Map.of()));
            assertEquals("new", Jms.receive(bridge.session, "IN").getBody(String.class));
        }
    }

    @Test
    void aDeniedPublishIsHeldWithoutACoaUntilItIsAllowed(@TempDir Path directory) throws Exception {
        Path rights = Files.writeString(directory.resolve("rights"), "topic read #\n");
        try (MosquittoPeer guarded = new MosquittoPeer("acl_file " + rights); Bridge bridge = new Bridge(guarded)) {
            guarded.listen();
            List<String> ids = bridge.send(3, Map.of());
            bridge.gateway.awaitLog("holding", "NotAuthorized");
            assertEquals(List.of(), bridge.reports.coas());
            Files.writeString(rights, "topic readwrite #\n");
            guarded.broker.restart();
            bridge.reports.await(3, 0);
            assertEquals(ids, bridge.reports.coas());
        }
    }

    @ParameterizedTest
    @CsvSource({"max_packet_size, " + CMQC.MQRC_MSG_TOO_BIG_FOR_CHANNEL,
        "message_size_limit, " + CMQC.MQRC_PUBLICATION_FAILURE})
    void aMessageOverTheBrokersLimitIsSetAside(String setting, int reason) throws Exception {
        String large = "x".repeat(3000);
        try (MosquittoPeer limited = new MosquittoPeer(setting + " 2000"); Bridge bridge = new Bridge(limited)) {
            limited.listen();
            bridge.send(large, Map.of());
            String next = bridge.send("next", Map.of());
            assertEquals(new DeadLetter(reason, large), bridge.deadLetter());
            bridge.reports.await(1, 0);
            assertEquals(List.of(next), bridge.reports.coas());
        }
    }
}
