package mqgate.bridges;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import com.hivemq.client.mqtt.MqttGlobalPublishFilter;
import com.hivemq.client.mqtt.datatypes.MqttQos;
import com.hivemq.client.mqtt.mqtt5.Mqtt5BlockingClient;
import com.hivemq.client.mqtt.mqtt5.Mqtt5BlockingClient.Mqtt5Publishes;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import mqgate.support.Await;
import mqgate.support.Jms;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class MosquittoConversationTest extends ConversationContract<MosquittoPeer> {
    @Override
    MosquittoPeer newPeer() throws IOException {
        return new MosquittoPeer();
    }

    @Override
    String pythonPackage() {
        return "paho";
    }

    @Test
    void binaryCorrelationDataComesBackAsItWas() throws Exception {
        byte[] data = {(byte) 0xFF, 0, 7};
        Mqtt5BlockingClient client = peer.broker.client("requester");
        client.connect();
        try (Bridge bridge = new Bridge(peer); Mqtt5Publishes answers = client.publishes(MqttGlobalPublishFilter.ALL)) {
            client.subscribeWith().topicFilter("answers").send();
            client.publishWith().topic(peer.source).qos(MqttQos.AT_LEAST_ONCE).responseTopic("answers")
                    .correlationData(data).send();
            reply(bridge.session, Jms.receive(bridge.session, "IN"), "answer");
            ByteBuffer echoed = answers.receive(Await.DEADLINE.toSeconds(), TimeUnit.SECONDS).orElseThrow()
                    .getCorrelationData().orElseThrow();
            byte[] bytes = new byte[echoed.remaining()];
            echoed.get(bytes);
            assertArrayEquals(data, bytes);
        }
    }

    @Test
    void aResponseTopicThatCannotBeUsedHoldsUpNoOtherAnswer(@TempDir Path directory) throws Exception {
        Path rights = Files.writeString(directory.resolve("rights"), "topic deny denied\ntopic readwrite #\n");
        try (MosquittoPeer guarded = new MosquittoPeer("acl_file " + rights); Bridge bridge = new Bridge(guarded)) {
            guarded.listen();
            for (String topic : new String[] {"denied", "a/".repeat(300), guarded.target}) {
                guarded.publish(guarded.source, Letter.request(null, "c", topic, Map.of(), "question"));
                reply(bridge.session, Jms.receive(bridge.session, "IN"), topic);
            }
            assertEquals(guarded.target, guarded.take().text());
        }
    }
}
