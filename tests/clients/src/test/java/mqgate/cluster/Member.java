package mqgate.cluster;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.HttpURLConnection;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import mqgate.support.Await;
import mqgate.support.Gateway;
import mqgate.support.Ports;
import mqgate.support.Relay;
import org.json.JSONObject;
import org.json.JSONTokener;

/** One gateway of a cluster, with its link to the database and the name of its login there. */
public record Member(String name, Gateway gateway, Relay link, String login) {
    private HttpURLConnection request(String path) throws IOException {
        URI address = URI.create("http://" + Ports.HOST + ":" + gateway.httpPort() + path);
        HttpURLConnection connection = (HttpURLConnection) address.toURL().openConnection();
        connection.setReadTimeout((int) Await.DEADLINE.toMillis());
        return connection;
    }

    /** One that is joining again may not answer at all. */
    boolean isReady() {
        try {
            return request("/ready").getResponseCode() == HttpURLConnection.HTTP_OK;
        } catch (IOException away) {
            return false;
        }
    }

    private List<JSONObject> status(String list) {
        try (InputStream body = request("/api/v1/status").getInputStream()) {
            List<JSONObject> items = new ArrayList<>();
            new JSONObject(new JSONTokener(body)).getJSONArray(list).forEach(item -> items.add((JSONObject) item));
            return items;
        } catch (IOException cause) {
            throw new UncheckedIOException(cause);
        }
    }

    /** The members as this one sees them. */
    List<JSONObject> view() {
        return status("members");
    }

    /** Whether it is ready, and its view passes the test. */
    boolean sees(Predicate<List<JSONObject>> test) {
        try {
            return isReady() && test.test(view());
        } catch (UncheckedIOException away) {
            return false;
        }
    }

    /** Of the messages that lie on this member. */
    public int depth(String queue) {
        return figure(queue, "depth");
    }

    int consumers(String queue) {
        return figure(queue, "input_handles");
    }

    private int figure(String queue, String key) {
        return status("queues").stream().filter(it -> it.getString("name").equals(queue)).findFirst().orElseThrow()
                .getInt(key);
    }

    boolean hasBridges() {
        return sees(view -> view.stream().anyMatch(it -> it.getBoolean("this_one") && it.getBoolean("bridges")));
    }

    boolean isRunning() {
        return gateway.process().isAlive();
    }

    @Override
    public String toString() {
        return name;
    }
}
