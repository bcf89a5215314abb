import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;

/** Prints the body at a URL, after fetching it with both of the JDK's clients. */
public class Fetch {
    public static void main(String[] arguments) throws Exception {
        URI uri = URI.create(arguments[0]);
        String older = new String(uri.toURL().openStream().readAllBytes());
        String newer = HttpClient.newHttpClient()
                .send(HttpRequest.newBuilder(uri).build(), HttpResponse.BodyHandlers.ofString())
                .body();
        System.out.print(older.equals(newer) ? newer : "the two clients disagree");
    }
}
