<resources>
    <string name="shared">from free</string>
    a stray word
</resources>
