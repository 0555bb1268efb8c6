package mqgate;

import static org.junit.jupiter.api.Assertions.assertEquals;

import com.ibm.mq.MQException;
import com.ibm.mq.MQMessage;
import com.ibm.mq.MQQueue;
import com.ibm.mq.MQTopic;
import com.ibm.mq.constants.CMQC;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** MQSUB, MQSUBRQ and publishing. */
class MqiTopicsTest extends WithMqi {
    private static final int CREATE = CMQC.MQSO_CREATE | CMQC.MQSO_MANAGED;
    private static final int DURABLE = CMQC.MQSO_DURABLE | CMQC.MQSO_MANAGED;
    private static final int BODY = CMQC.MQGMO_NO_PROPERTIES;

    @Override
    String objects() {
        return """
                DEFINE TOPIC(PRICES) TOPICSTR('prices')
                DEFINE QALIAS(TO.PRICES) TARGET(PRICES) TARGTYPE(TOPIC)
                """;
    }

    @Test
    @Tag("core")
    void subscribersGetWhatTheirWildcardsCover() throws Exception {
        MQTopic levels = subscribe("prices/+/eur", CREATE);
        MQTopic characters = subscribe("prices/g*", CREATE | CMQC.MQSO_WILDCARD_CHAR);
        MQTopic below = manager.accessTopic("#", "PRICES", CMQC.MQTOPIC_OPEN_AS_SUBSCRIPTION, CREATE);
        for (String topic : List.of("prices/gold/eur", "prices/tin/eur", "prices/gold/usd", "news")) {
            publish(topic, topic, 0);
        }
        put(manager.accessQueue("TO.PRICES", OUTPUT), "by alias");
        assertEquals(List.of("prices/gold/eur", "prices/tin/eur"), all(levels, BODY));
        assertEquals(List.of("prices/gold/eur", "prices/gold/usd"), all(characters, BODY));
        assertEquals(List.of("prices/gold/eur", "prices/tin/eur", "prices/gold/usd", "by alias"), all(below, BODY));
    }

    @Test
    void publishingOptionsDecideWhoHears() throws Exception {
        assertWarning(2550, () -> publish("a", "unheard", CMQC.MQPMO_WARN_IF_NO_SUBS_MATCHED));
        MQTopic own = subscribe("a", CREATE);
        publish("a", "not own", CMQC.MQPMO_NOT_OWN_SUBS);
        publish("a", "undone", CMQC.MQPMO_SYNCPOINT);
        manager.backout();
        manager.put(CMQC.MQOT_TOPIC, "", "", "a", text("put1"));
        assertEquals(List.of("put1"), all(own, BODY));
    }

    @Test
    void aPublicationCanWithholdItsReplyQueue() throws Exception {
        MQTopic subscriber = subscribe("a", CREATE);
        manager.put(CMQC.MQOT_TOPIC, "", "", "a", text("a", message -> message.replyToQueueName = REPLY_QUEUE),
                putting(CMQC.MQPMO_SUPPRESS_REPLYTO));
        MQMessage got = new MQMessage();
        subscriber.get(got);
        assertEquals("", got.replyToQueueName.trim());
    }

    @Test
    void aRetainedPublicationGoesToThoseWhoWantIt() throws Exception {
        publish("a", "old", CMQC.MQPMO_RETAIN);
        publish("a", "retained", CMQC.MQPMO_RETAIN);
        MQTopic usual = subscribe("a", CREATE);
        MQTopic newOnly = subscribe("a", CREATE | CMQC.MQSO_NEW_PUBLICATIONS_ONLY);
        MQTopic onRequest = subscribe("a", CREATE | CMQC.MQSO_PUBLICATIONS_ON_REQUEST);
        publish("a", "new", 0);
        assertEquals(List.of("retained", "new"), all(usual, BODY));
        assertEquals(List.of("new"), all(newOnly, BODY));
        assertEquals(List.of(), all(onRequest, BODY));
        assertEquals(1, onRequest.getSubscriptionReference().requestPublicationUpdate(0));
        assertEquals(List.of("retained"), all(onRequest, BODY));
        MQTopic empty = subscribe("b", CREATE | CMQC.MQSO_PUBLICATIONS_ON_REQUEST);
        assertReason(2437, () -> empty.getSubscriptionReference().requestPublicationUpdate(0));
    }

    @Test
    void aDurableSubscriptionLastsUntilItIsRemoved() throws Exception {
        assertReason(2428, () -> named(CMQC.MQSO_RESUME));
        MQTopic made = named(CMQC.MQSO_CREATE);
        assertReason(2429, () -> named(CMQC.MQSO_RESUME));
        made.close();
        assertReason(2432, () -> named(CMQC.MQSO_CREATE));
        manager.put(CMQC.MQOT_TOPIC, "", "", "a", text("kept", message -> message.persistence = CMQC.MQPER_PERSISTENT));
        crash();
        MQTopic resumed = named(CMQC.MQSO_RESUME);
        assertEquals(List.of("kept"), all(resumed, BODY));
        resumed.getSubscriptionReference().setCloseOptions(CMQC.MQCO_REMOVE_SUB);
        resumed.close();
        assertReason(2428, () -> named(CMQC.MQSO_RESUME));
    }

    @Test
    void aSubscriptionCanDeliverToTheApplicationsQueue() throws Exception {
        MQQueue queue = open(QUEUE);
        MQTopic subscription = manager.accessTopic(queue, "a", "", CMQC.MQSO_CREATE);
        publish("a", "heard", 0);
        subscription.getSubscriptionReference().close();
        publish("a", "unheard", 0);
        assertEquals(List.of("heard"), all(open(QUEUE), BODY));
    }

    @Test
    void aBadSubscriptionHasItsReason() {
        assertReason(2085, () -> manager.accessTopic("", "MISSING", CMQC.MQTOPIC_OPEN_AS_SUBSCRIPTION, CREATE));
        assertReason(2440, () -> subscribe("a", CREATE | DURABLE));
        assertReason(2440, () -> manager.accessTopic("a", "", DURABLE | CREATE, null, "n".repeat(10_241)));
        assertReason(2298, () -> subscribe("a", CREATE | CMQC.MQSO_GROUP_SUB));
        assertReason(2046, () -> subscribe("a", CREATE | CMQC.MQSO_WILDCARD_CHAR | CMQC.MQSO_WILDCARD_TOPIC));
        assertReason(2045, () -> manager.accessQueue("TO.PRICES", INPUT));
    }

    private MQTopic subscribe(String topic, int options) throws MQException {
        return manager.accessTopic(topic, "", CMQC.MQTOPIC_OPEN_AS_SUBSCRIPTION, options);
    }

    private MQTopic named(int options) throws MQException {
        return manager.accessTopic("a", "", DURABLE | options, null, "named");
    }

    private void publish(String topic, String text, int options) throws Exception {
        manager.accessTopic(topic, "", CMQC.MQTOPIC_OPEN_AS_PUBLICATION, OUTPUT).put(text(text), putting(options));
    }
}
