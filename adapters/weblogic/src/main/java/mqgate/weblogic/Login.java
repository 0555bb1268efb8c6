package mqgate.weblogic;

/** Where to connect, and as whom. */
final class Login {
    final ProviderUrl url;
    final String user;
    final String password;

    Login(ProviderUrl url, String user, String password) {
        this.url = url;
        this.user = user;
        this.password = password;
    }

    /** Without a user, the JNDI context's login still counts. */
    Login as(String otherUser, String otherPassword) {
        return otherUser == null || otherUser.isEmpty() ? this : new Login(url, otherUser, otherPassword);
    }
}
