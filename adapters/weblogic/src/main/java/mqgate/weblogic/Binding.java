package mqgate.weblogic;

import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import org.apache.activemq.command.ActiveMQDestination;

/** What a name stands for at the gateway: a queue, a topic, a connection factory with its settings, or a context. */
final class Binding {
    static final Binding NONE = new Binding("");

    private final Map<String, String> fields = new HashMap<>();

    /** The gateway's answer is coded like an HTML form. */
    Binding(String answer) {
        for (String field : answer.split("&")) {
            String[] sides = field.split("=", 2);
            if (sides.length == 2) {
                fields.put(sides[0], URLDecoder.decode(sides[1], StandardCharsets.UTF_8));
            }
        }
    }

    String kind() {
        return text("kind", "none");
    }

    /** Null if it is neither a queue nor a topic. */
    ActiveMQDestination destination() {
        switch (kind()) {
            case "queue":
                return new Destinations.NamedQueue(fields.get("name"));
            case "topic":
                return new Destinations.NamedTopic(fields.get("name"));
            case "imported-topic":
                return new Destinations.ImportedTopic(fields.get("name"));
            default:
                return null;
        }
    }

    /** A factory's settings are named like the elements of a module descriptor. */
    String text(String setting, String otherwise) {
        return fields.getOrDefault(setting, otherwise);
    }

    long number(String setting, long otherwise) {
        return fields.containsKey(setting) ? Long.parseLong(fields.get(setting)) : otherwise;
    }
}
