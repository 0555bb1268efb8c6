package mqgate.bridges;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.ibm.mq.constants.CMQC;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import javax.jms.Message;
import mqgate.bridges.Bridge.DeadLetter;
import mqgate.support.Jms;
import org.json.JSONObject;
import org.junit.jupiter.api.Test;

/** The gateway speaks MQTT 3.1.1 to Mosquitto. The application uses nothing but payloads. */
class Mqtt311Test {
    static MosquittoPeer peer(String envelope) throws IOException {
        MosquittoPeer peer = new MosquittoPeer();
        peer.settings = "version = '3.1.1'";
        peer.inboundSettings = "envelope = '" + envelope + "'";
        peer.outboundSettings = peer.inboundSettings + "\ncoa = 'puback'";
        peer.listen();
        return peer;
    }

    private static Letter payload(Object text) {
        return Letter.of(null, text.toString().getBytes(UTF_8));
    }

    @Test
    void anEnvelopeCarriesPropertiesBothWaysAndBringsAReceipt() throws Exception {
        try (MosquittoPeer peer = peer("json"); Bridge bridge = new Bridge(peer)) {
            String id = bridge.send("größe", Map.of("region", "EU", "n", -7));
            Letter letter = peer.take();
            assertEquals(Map.of(), letter.headers());
            // Mosquitto's name for 3.1.1.
            assertTrue(peer.broker.log().matches("(?s).*as mqgate-\\S+-out-\\w+ \\(p2.*"), peer.broker.log());
            JSONObject envelope = new JSONObject(letter.text());
            JSONObject properties = envelope.getJSONObject("properties");
            assertEquals("größe", envelope.getString("text"));
            assertEquals("EU", properties.getString("region"));
            assertEquals(id, properties.getString("mq_message_id"));

            peer.publish(properties.getString("mq_receipt_to"), payload(new JSONObject().put("correlation_id", id)));
            bridge.reports.await(1, 1);
            assertEquals(List.of(id), bridge.reports.cods());

            peer.publish(peer.source, payload("{\"temperature\": 21}"));
            peer.publish(peer.source, payload("""
                    {"properties": {"n": "-7", "mq_types": "{\\"n\\":\\"int\\"}"}, "text": "größe"}"""));
            peer.publish(peer.source, payload("{\"base64\": \"AP8=\"}"));
            List<Message> messages = Jms.receive(bridge.session, "IN", 2);
            assertEquals("größe", messages.get(0).getBody(String.class));
            assertEquals(-7, messages.get(0).getObjectProperty("n"));
            assertArrayEquals(new byte[] {0, -1}, messages.get(1).getBody(byte[].class));
            assertEquals(new DeadLetter(CMQC.MQRC_HEADER_ERROR, "{\"temperature\": 21}"), bridge.deadLetter());
        }
    }

    @Test
    void aBareBodyCrossesAloneAndRetainedMessagesStayOut() throws Exception {
        try (MosquittoPeer peer = peer("none")) {
            // More than the broker sends without an acknowledgement.
            for (int till = 0; till < 30; till++) {
                peer.publish(peer.source + "/" + till, payload("retained"), true);
            }
            try (Bridge bridge = new Bridge(peer)) {
                List<String> ids = bridge.send(50, Map.of("region", "EU"));
                assertEquals(BridgeContract.numbers(50), BridgeContract.texts(peer.take(50)));
                bridge.reports.await(50, 0);
                assertEquals(ids, bridge.reports.coas());

                peer.publish(peer.source, payload("{\"text\": \"live\"}"), true);
                assertArrayEquals("{\"text\": \"live\"}".getBytes(UTF_8),
                        Jms.receive(bridge.session, "IN").getBody(byte[].class));
            }
        }
    }
}
