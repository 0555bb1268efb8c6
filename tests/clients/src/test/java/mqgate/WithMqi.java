package mqgate;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.ibm.mq.MQDestination;
import com.ibm.mq.MQException;
import com.ibm.mq.MQGetMessageOptions;
import com.ibm.mq.MQMessage;
import com.ibm.mq.MQPutMessageOptions;
import com.ibm.mq.MQQueue;
import com.ibm.mq.MQQueueManager;
import com.ibm.mq.constants.CMQC;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import mqgate.support.Await;
import mqgate.support.Endpoint;
import mqgate.support.Jms;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** Runs each test with the base Java classes twice: messages pushed on a shared socket, and plain MQGET. */
@ParameterizedClass
@ValueSource(strings = {Endpoint.CHANNEL, WithMqi.UNSHARED})
abstract class WithMqi extends WithGateway {
    static final String UNSHARED = "UNSHARED";
    static final int INPUT = CMQC.MQOO_INPUT_SHARED;
    static final int OUTPUT = CMQC.MQOO_OUTPUT;
    static final int EVERY_USE = INPUT | OUTPUT | CMQC.MQOO_BROWSE | CMQC.MQOO_INQUIRE | CMQC.MQOO_SET;

    @Parameter
    String channel;
    MQQueueManager manager;
    private final List<MQQueueManager> managers = new ArrayList<>();

    /** The test's own definitions. */
    String objects() {
        return "";
    }

    @Override
    final String mqsc() {
        return "DEFINE CHANNEL(UNSHARED) CHLTYPE(SVRCONN) SHARECNV(0)\n" + objects();
    }

    @BeforeEach
    void connectManager() throws MQException {
        manager = anotherManager();
    }

    @AfterEach
    void disconnectManagers() {
        managers.forEach(each -> Jms.abandon(each::disconnect));
    }

    MQQueueManager anotherManager() throws MQException {
        MQQueueManager another = gateway.queueManager(channel);
        managers.add(another);
        return another;
    }

    /** Kills the gateway, starts it and connects again. */
    void crash() throws Exception {
        connection.close();
        gateway.restart();
        disconnectManagers();
        connection = gateway.connect();
        session = connection.createSession();
        connectManager();
    }

    @Override
    MQQueue open(String queue) throws MQException {
        return manager.accessQueue(queue, EVERY_USE);
    }

    static MQMessage text(String text) throws IOException {
        MQMessage message = messageOf(text.getBytes(UTF_8));
        message.format = CMQC.MQFMT_STRING;
        message.characterSet = 1208;
        return message;
    }

    static MQMessage text(String text, Consumer<MQMessage> change) throws IOException {
        MQMessage message = text(text);
        change.accept(message);
        return message;
    }

    static String textOf(MQMessage message) throws IOException {
        return new String(data(message), UTF_8);
    }

    static MQPutMessageOptions putting(int flags) {
        MQPutMessageOptions options = new MQPutMessageOptions();
        options.options = flags;
        return options;
    }

    static MQGetMessageOptions getting(int flags) {
        MQGetMessageOptions options = new MQGetMessageOptions();
        options.options = flags;
        options.waitInterval = (int) Await.DEADLINE.toMillis();
        return options;
    }

    static void put(MQDestination destination, String... texts) throws Exception {
        for (String text : texts) {
            destination.put(text(text));
        }
    }

    static String next(MQDestination destination, int flags) throws Exception {
        MQMessage message = new MQMessage();
        destination.get(message, getting(flags));
        return textOf(message);
    }

    /** Gets with these options until there is no message. */
    static List<String> all(MQDestination destination, int flags) throws Exception {
        List<String> texts = new ArrayList<>();
        assertReason(CMQC.MQRC_NO_MSG_AVAILABLE, () -> {
            while (texts.size() < 1000) {
                texts.add(next(destination, flags));
            }
        });
        return texts;
    }

    static void assertWarning(int reason, Executable call) {
        MQException warning = assertThrows(MQException.class, call);
        assertEquals(List.of(CMQC.MQCC_WARNING, reason), List.of(warning.completionCode, warning.reasonCode));
    }

    static byte[] id(String text) {
        return Arrays.copyOf(text.getBytes(UTF_8), 24);
    }
}
